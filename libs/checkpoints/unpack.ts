import { Header } from 'tar/core'
import { limits, type Checkpoint } from '#protocol'
import { BLOCK_BYTES, damaged, paddingOf, readLongNames, STATE_PATH, WORKSPACE_PREFIX, type Entry } from './format.js'
import type { Workspace } from './workspace.js'

const MAX_LONG_NAMES_BYTES = 64 * 1024
const TYPES = new Set(['File', 'Directory', 'SymbolicLink', 'Link'])

/** Asks for up to this many bytes, and is given at least one. */
type Reading<Result> = Generator<number, Result, Buffer>
type Sizes = Pick<Checkpoint, 'bytes' | 'entries'>

/** Restores a tar into the workspace, and gives the state's JSON text. It stops short of anything past the recorded sizes. */
export async function unpack(
  tar: AsyncIterable<Buffer> | Iterable<Buffer>,
  recorded: Sizes,
  workspace?: Workspace,
  onBytes?: (bytes: number) => void,
): Promise<string | undefined> {
  const reader = readArchive(recorded, workspace, onBytes)
  let step = reader.next()
  try {
    for await (const slab of tar) {
      for (let start = 0; start < slab.length;) {
        if (step.done) throw damaged('goes on after its end')
        const piece = slab.subarray(start, start + step.value)
        start += piece.length
        step = reader.next(piece)
      }
    }
    if (!step.done) throw damaged('is cut short')
    workspace?.finish()
    return step.value
  } finally {
    reader.return(undefined)
  }
}

function* readArchive(
  { bytes, entries = 0 }: Sizes,
  workspace?: Workspace,
  onBytes?: (bytes: number) => void,
): Reading<string | undefined> {
  let state: string | undefined
  for (let entry = yield* readEntry(); entry; entry = yield* readEntry()) {
    const { type, size } = entry
    const isState = entry.path === STATE_PATH && type === 'File' && state === undefined
    bytes -= size
    if (bytes < 0 || (isState ? size > limits.stateBytes : --entries < 0)) throw damaged('holds more than is on record')
    if (isState) {
      state = (yield* readBytes(size)).toString()
      onBytes?.(size)
    } else {
      entry.path = withinWorkspace(entry.path)
      if (type === 'Link') entry.target = withinWorkspace(entry.target!)
      workspace!.add(entry)
      for (let left = size; left > 0;) {
        const piece = yield left
        workspace!.write(piece)
        left -= piece.length
        onBytes?.(piece.length)
      }
    }
    yield* readBytes(paddingOf(size))
  }
  yield* readBytes(BLOCK_BYTES)
  if (bytes > 0 || entries > 0) throw damaged('holds less than is on record')
  return state
}

function* readEntry(): Reading<Entry | undefined> {
  let header = new Header(yield* readBytes(BLOCK_BYTES))
  if (header.nullBlock) return undefined
  let long: Record<string, string> | undefined
  if (header.type === 'ExtendedHeader' && header.size! <= MAX_LONG_NAMES_BYTES) {
    long = readLongNames(yield* readBytes(header.size!))
    yield* readBytes(paddingOf(header.size!))
    header = new Header(yield* readBytes(BLOCK_BYTES))
  }
  const { cksumValid, type, mode = 0, mtime, size } = header
  if (!cksumValid || size === undefined || !TYPES.has(type) || (type !== 'File' && size > 0))
    throw damaged('has an entry that is no file, folder or link')
  const [path, target] = [long?.path ?? header.path!, long?.linkpath ?? header.linkpath]
  return { type: type as Entry['type'], path, mode: mode & 0o7777, mtimeMs: mtime?.getTime() ?? 0, size, target }
}

function* readBytes(size: number): Reading<Buffer> {
  const pieces: Buffer[] = []
  for (let left = size; left > 0; left -= pieces.at(-1)!.length) pieces.push(yield left)
  return pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces)
}

function withinWorkspace(path: string): string {
  if (!path.startsWith(WORKSPACE_PREFIX)) throw damaged(`names ${path}, which is outside the workspace`)
  return path.slice(WORKSPACE_PREFIX.length)
}
