import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs'
import { HoldpointError } from '#protocol'
import { BLOCK_BYTES, headerOf, paddingOf, STATE_PATH, WORKSPACE_PREFIX, type Entry } from './format.js'
import { unreadable, unsavable } from './scan.js'

const SLAB_BYTES = 512 * 1024
/** Whatever has taken a file's place since the scan is neither followed nor waited for. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK

export interface Contents {
  /** The state's JSON text. */
  state?: Buffer
  root?: string
  entries?: Iterable<Entry>
}

/**
 * Gives the tar a slab at a time. Files are read synchronously and straight into the slab: for a small file, a trip to
 * the thread pool costs several times the read. `onBytes` hears of the contents as they are read.
 */
export function* pack({ state, root, entries = [] }: Contents, onBytes?: (bytes: number) => void): Generator<Buffer> {
  let slab = Buffer.alloc(SLAB_BYTES)
  let used = 0

  /** Adds `size` bytes, which are zeros unless `fill` writes them and says how many it wrote. */
  function* add(size: number, fill?: (done: number, room: number) => number): Generator<Buffer> {
    for (let done = 0; done < size;) {
      const room = Math.min(size - done, SLAB_BYTES - used)
      const added = fill ? fill(done, room) : room
      done += added
      used += added
      if (used < SLAB_BYTES) continue
      yield slab
      slab = Buffer.alloc(SLAB_BYTES)
      used = 0
    }
  }

  function addBytes(bytes: Buffer): Generator<Buffer> {
    return add(bytes.length, (done, room) => bytes.copy(slab, used, done, done + room))
  }

  function* addFile({ path, size, mtimeMs }: Entry): Generator<Buffer> {
    const changed = (): Error => unsavable([{ path, message: 'changed while it was being saved' }])
    let file: number | undefined
    try {
      file = openSync(`${root}/${path}`, READ_FLAGS)
      yield* add(size, (done, room) => {
        const read = readSync(file!, slab, used, room, done)
        if (read === 0) throw changed()
        onBytes?.(read)
        return read
      })
      const now = fstatSync(file)
      if (now.size !== size || now.mtimeMs !== mtimeMs) throw changed()
    } catch (error) {
      throw error instanceof HoldpointError ? error : unsavable([unreadable(path, error)])
    } finally {
      if (file !== undefined) closeSync(file)
    }
  }

  if (state) {
    yield* addBytes(headerOf({ type: 'File', path: '', mode: 0o600, mtimeMs: 0, size: state.length }, STATE_PATH))
    yield* addBytes(state)
    yield* add(paddingOf(state.length))
    onBytes?.(state.length)
  }
  for (const entry of entries) {
    const { type, path, target, size } = entry
    yield* addBytes(headerOf(entry, WORKSPACE_PREFIX + path, type === 'Link' ? WORKSPACE_PREFIX + target : target))
    if (type === 'File') yield* addFile(entry)
    yield* add(paddingOf(size))
  }
  yield* add(2 * BLOCK_BYTES)
  yield slab.subarray(0, used)
}
