import { mkdir, mkdtemp, open, readdir, rm } from 'node:fs/promises'
import { homedir } from 'node:os'
import { isAbsolute, join } from 'node:path'

export function cacheFolder(): string {
  const base = process.env.XDG_CACHE_HOME
  return join(base && isAbsolute(base) ? base : join(homedir(), '.cache'), 'holdpoint')
}

/** Lends a private folder on the cache's file system, from which a finished entry can be renamed into place. */
export async function withStaging(work: (staging: string) => Promise<void>): Promise<void> {
  await mkdir(cacheFolder(), { recursive: true, mode: 0o700 })
  const staging = await mkdtemp(join(cacheFolder(), 'staging-'))
  try {
    await work(staging)
  } finally {
    await remove(staging)
  }
}

export function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true })
}

export async function syncPath(path: string): Promise<void> {
  const file = await open(path, 'r')
  await file.sync().finally(() => file.close())
}

export async function syncTree(folder: string): Promise<void> {
  const names = await readdir(folder, { recursive: true })
  await Promise.all(['.', ...names].map((name) => syncPath(join(folder, name))))
}
