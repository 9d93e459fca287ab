import { resolve } from 'node:path'
import { promisify } from 'node:util'
import { gzip } from 'node:zlib'
import {
  checkpointTooLarge,
  formatBytes,
  HoldpointError,
  limits,
  tooLarge,
  type CheckpointRequest,
  type Upload,
} from '#protocol'
import type { Entry } from './format.js'
import { pack } from './pack.js'
import { scan } from './scan.js'
import { meter, upload, windowed, type Calls } from './transfer.js'

const LARGEST_NAMED = 5
/** One fewer than Node's pool has threads, so that the caller's own files and look-ups are not held up. */
const SLABS_AT_ONCE = 3

/** Each slab is a gzip member of its own, so several cores can work at once. Members in a row are one gzip file. */
function compress(slab: Buffer): Promise<Buffer> {
  return promisify(gzip)(slab, { level: 1, chunkSize: slab.length + 1024 })
}

/** Streams a checkpoint into the gate, given its state as JSON text. It throws rather than leave anything out. */
export async function save(gate: Calls, request: Omit<CheckpointRequest, 'state'>, json?: string): Promise<Upload> {
  const { workspace, exclude, onProgress } = request
  const state = json === undefined ? undefined : Buffer.from(json)
  if (state && state.length > limits.stateBytes) throw tooLarge('checkpoint.state', limits.stateBytes)
  const root = workspace === undefined ? undefined : resolve(workspace)
  const entries = root === undefined ? undefined : await scan(root, exclude)
  const bytes = (entries?.bytes ?? 0) + (state?.length ?? 0)
  const { uploadId, maxBytes } = await gate.call('startUpload', {})
  if (bytes > maxBytes) throw overLimit(maxBytes, bytes, entries)

  const tar = pack({ state, root, entries }, meter(onProgress, 'saving', bytes))
  const archive = windowed(tar, compress, SLABS_AT_ONCE)
  try {
    return { uploadId, bytes, entries: entries?.length, ...(await upload(gate, uploadId, archive)) }
  } catch (error) {
    const isOver = error instanceof HoldpointError && error.code === 'checkpoint_too_large'
    throw isOver ? overLimit(maxBytes, bytes, entries) : error
  }
}

function overLimit(maxBytes: number, bytes: number, entries: Iterable<Entry> = []): HoldpointError {
  const largest = [...entries]
    .filter(({ size }) => size > 0)
    .sort((a, b) => b.size - a.size)
    .slice(0, LARGEST_NAMED)
    .map(({ path, size }) => `${path} (${formatBytes(size)})`)
  const named = largest.length > 0 ? ` The largest files: ${largest.join(', ')}` : ''
  return checkpointTooLarge(maxBytes, `. It holds ${formatBytes(bytes)}.${named}`)
}
