import { resolve } from 'node:path'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { createGzip } from 'node:zlib'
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
import { meter, upload, type Calls } from './transfer.js'

const LARGEST_NAMED = 5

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

  const tar = Readable.from(pack({ state, root, entries }, meter(onProgress, 'saving', bytes)), { highWaterMark: 2 })
  // Room for a few chunks lets compression go on while the upload waits for the gate.
  const options = { level: 1, chunkSize: 4 * limits.chunkBytes, readableHighWaterMark: 4 * limits.chunkBytes }
  const gzip = createGzip(options)
  // Whichever side fails, it reaches the upload as the error of the stream between them.
  pipeline(tar, gzip).catch(() => undefined)
  try {
    return { uploadId, bytes, entries: entries?.length, ...(await upload(gate, uploadId, gzip)) }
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
