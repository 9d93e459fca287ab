import { chmod, lstat, mkdir, mkdtemp, readdir, rm } from 'node:fs/promises'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { signal } from './processes.js'

const PREFIX = `holdpoint-run-${hostname()}-`

/** A segment's own folder, which only this user can enter. Its name says which runner it belongs to. */
export async function makeFolder(parent: string): Promise<string> {
  const folder = await mkdtemp(join(parent, `${PREFIX}${process.pid}-`))
  await Promise.all(['home', 'tmp'].map((name) => mkdir(join(folder, name))))
  return folder
}

/** Also where a step has left folders read-only, as Go's module cache is. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 })
  await remove().catch(() => unlock(folder).then(remove))
}

async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700)
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await unlock(join(folder, entry.name))
}

/** Removes what dead runners left. In a restarted container, the dead one had this very process id. */
export async function sweepFolders(parent: string): Promise<void> {
  await mkdir(parent, { recursive: true })
  for (const name of await readdir(parent)) {
    const pid = name.startsWith(PREFIX) && Number(/^(\d+)-\w{6}$/.exec(name.slice(PREFIX.length))?.[1])
    if (!pid || (pid !== process.pid && signal(pid, 0))) continue
    const found = await lstat(join(parent, name)).catch(() => undefined)
    if (found?.isDirectory() && found.uid === process.getuid?.()) await removeFolder(join(parent, name))
  }
}
