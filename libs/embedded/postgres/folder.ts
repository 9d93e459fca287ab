import { existsSync } from 'node:fs'
import { cp, readdir, rename } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { cacheFolder, remove, syncTree, withStaging } from '../files.js'
import { startThread } from './thread.js'

export async function isVacant(folder: string): Promise<boolean> {
  return !existsSync(folder) || (await readdir(folder)).length === 0
}

/**
 * Creates an empty database, which appears at `folder` whole or not at all. Running initdb takes seconds, so its
 * result is kept in the user's cache as a template for the next one.
 */
export async function createDatabase(folder: string, onProblem: (line: string) => void): Promise<void> {
  const draft = draftOf(folder)
  await remove(draft)
  try {
    await cp(templateFolder(), draft, { recursive: true })
  } catch {
    await remove(draft)
    // initdb needs several times the memory that serving does, and only the end of its thread gives that back.
    const thread = startThread({ folder: draft }, onProblem)
    await thread.ready
    await thread.ended
    // The cache may be read-only, or another process may have been quicker; neither matters.
    await saveTemplate(draft).catch(() => {})
  }
  await rename(draft, folder)
}

/** Renames before it deletes, so that an interruption cannot leave a part of a database that still opens. */
export async function discardDatabase(folder: string): Promise<void> {
  await remove(draftOf(folder))
  await rename(folder, draftOf(folder)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error
  })
}

export async function forgetTemplate(): Promise<void> {
  await withStaging((staging) => rename(templateFolder(), join(staging, 'template'))).catch(() => {})
}

function saveTemplate(database: string): Promise<void> {
  return withStaging(async (staging) => {
    const copy = join(staging, 'template')
    await cp(database, copy, { recursive: true })
    await syncTree(copy)
    await rename(copy, templateFolder())
  })
}

function draftOf(folder: string): string {
  return `${folder}.draft`
}

function templateFolder(): string {
  const require = createRequire(import.meta.url)
  // PGlite does not export its package.json.
  const manifest = join(dirname(require.resolve('@electric-sql/pglite')), '../package.json')
  return join(cacheFolder(), `pglite-${(require(manifest) as { version: string }).version}`)
}
