import { isUtf8 } from 'node:buffer'
import { lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs'
import { setImmediate as breathe } from 'node:timers/promises'
import ignore from 'ignore'
import { errorWithIssues, messageOf, type HoldpointError, type Issue } from '#protocol'
import type { Entry } from './format.js'
import { Listing } from './listing.js'
import { leaves } from './links.js'

const ENTRIES_PER_TURN = 1000

export function unsavable(issues: Issue[]): HoldpointError {
  return errorWithIssues('workspace_unsavable', 'The workspace cannot be saved; mend or exclude', issues)
}

export function unreadable(path: string, error: unknown): Issue {
  return { path, message: `cannot be read (${(error as NodeJS.ErrnoException).code ?? messageOf(error)})` }
}

/** Lists a workspace, each folder before its contents. It throws if anything in it could not be restored. */
export async function scan(root: string, exclude: string[] = []): Promise<Listing> {
  const excluded = ignore({ ignorecase: false, allowRelativePaths: true }).add(exclude)
  const entries = new Listing()
  const issues: Issue[] = []
  const links = new Map<string, string>()
  const firstNames = new Map<string, string>()
  const folders = ['']

  function describe(path: string, stats: Stats): Entry | string {
    const entry: Entry = { type: 'File', path, mode: stats.mode & 0o7777, mtimeMs: stats.mtimeMs, size: 0 }
    if (stats.isDirectory()) {
      entry.type = 'Directory'
      folders.push(`${path}/`)
    } else if (stats.isSymbolicLink()) {
      const target = readlinkSync(`${root}/${path}`, 'buffer')
      if (!isUtf8(target)) return 'is a link to a name that is not UTF-8'
      entry.type = 'SymbolicLink'
      links.set(path, (entry.target = target.toString()))
    } else if (stats.isFile()) {
      entry.target = stats.nlink > 1 ? earlierName(path) : undefined
      if (entry.target === undefined) entry.size = stats.size
      else entry.type = 'Link'
    } else return `is a ${stats.isSocket() ? 'socket' : stats.isFIFO() ? 'FIFO' : 'device'}`
    return entry
  }

  function earlierName(path: string): string | undefined {
    // Some file systems number their files past 2^53.
    const { dev, ino } = lstatSync(`${root}/${path}`, { bigint: true })
    const earlier = firstNames.get(`${dev} ${ino}`)
    if (earlier === undefined) firstNames.set(`${dev} ${ino}`, path)
    return earlier
  }

  for (const folder of folders) {
    let names: Buffer[] = []
    try {
      names = readdirSync(`${root}/${folder}`, 'buffer')
    } catch (error) {
      issues.push(unreadable(folder || root, error))
    }
    for (const name of names) {
      const path = folder + name.toString()
      if (exclude.length > 0 && excluded.ignores(path)) continue
      try {
        const stats = isUtf8(name) ? lstatSync(`${root}/${path}`) : undefined
        if (exclude.length > 0 && stats?.isDirectory() && excluded.ignores(`${path}/`)) continue
        const found = stats ? describe(path, stats) : 'has a name that is not UTF-8'
        if (typeof found === 'string') issues.push({ path, message: found })
        else if (entries.add(found) % ENTRIES_PER_TURN === 0) await breathe()
      } catch (error) {
        issues.push(unreadable(path, error))
      }
    }
  }
  for (const [path, target] of links)
    if (leaves(path, links)) issues.push({ path, message: `is a link that leaves the workspace, to ${target}` })
  if (issues.length > 0) throw unsavable(issues)
  return entries
}
