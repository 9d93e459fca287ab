import { Header, Pax } from 'tar/core'
import { HoldpointError } from '#protocol'

// An archive is a gzipped POSIX tar: the state if there is any, and then the workspace, each folder before its contents.
export const STATE_PATH = 'state.json'
export const WORKSPACE_PREFIX = 'workspace/'
export const BLOCK_BYTES = 512

const SHORT_NAME_BYTES = 99

export interface Entry {
  type: 'File' | 'Directory' | 'SymbolicLink' | 'Link'
  /** From the workspace, with `/` between names. */
  path: string
  mode: number
  mtimeMs: number
  size: number
  /** What a symbolic link says, or the path of the file that a hard link shares. */
  target?: string
}

export function paddingOf(size: number): number {
  return -size & (BLOCK_BYTES - 1)
}

export function headerOf({ type, mode, mtimeMs, size }: Entry, path: string, linkpath = ''): Buffer {
  const isLong = Buffer.byteLength(path) > SHORT_NAME_BYTES || Buffer.byteLength(linkpath) > SHORT_NAME_BYTES
  const header = new Header()
  header.type = type
  header.path = isLong ? 'long-name' : path
  header.linkpath = isLong ? '' : linkpath
  header.mode = mode
  header.size = size
  header.mtime = new Date(Math.floor(mtimeMs / 1000) * 1000)
  const block = Buffer.allocUnsafe(BLOCK_BYTES).fill(0)
  header.encode(block)
  return isLong ? Buffer.concat([new Pax({ path, linkpath: linkpath || undefined }).encode(), block]) : block
}

/** Goes by each record's length. `Pax.parse` goes by lines, and so loses a name that has a line break. */
export function readLongNames(body: Buffer): Record<string, string> {
  const fields = new Map<string, string>()
  for (let start = 0; start < body.length;) {
    const length = parseInt(body.toString('latin1', start, start + 12))
    const record = length > 0 && /^\d+ (\w+)=(.*)\n$/s.exec(body.toString('utf8', start, start + length))
    if (!record) throw damaged('has a header that cannot be read')
    fields.set(record[1]!, record[2]!)
    start += length
  }
  return Object.fromEntries(fields)
}

export function damaged(why: string): HoldpointError {
  return new HoldpointError('checkpoint_damaged', `The checkpoint ${why}`)
}
