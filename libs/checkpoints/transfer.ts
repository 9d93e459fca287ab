import { createHash } from 'node:crypto'
import {
  limits,
  type AnswerOf,
  type Checkpoint,
  type CheckpointProgress,
  type CheckpointRequest,
  type OperationName,
  type RequestOf,
} from '#protocol'
import { damaged } from './format.js'

export interface Calls {
  call<Name extends OperationName>(
    operation: Name,
    request: RequestOf<Name>,
    timeoutMs?: number,
  ): Promise<AnswerOf<Name>>
}

/** How many chunks are on their way at once, which is what bounds the memory of a transfer. */
const WINDOW = 6
/** Enough for a slow line, or for the gate to restart, so that neither loses a long transfer. */
const CHUNK_TIMEOUT_MS = 60_000
const PROGRESS_MS = 100

/** Gives the results in order, while the next few tasks are already under way. */
async function* windowed<Item, Result>(
  items: AsyncIterable<Item> | Iterable<Item>,
  task: (item: Item, index: number) => Promise<Result>,
): AsyncGenerator<Result> {
  const running: Promise<Result>[] = []
  let index = 0
  for await (const item of items) {
    const result = task(item, index++)
    // Its failure is thrown when its turn comes.
    result.catch(() => undefined)
    if (running.push(result) === WINDOW) yield await running.shift()!
  }
  for (const result of running) yield await result
}

async function* chunksOf(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const chunk = Buffer.allocUnsafe(limits.chunkBytes)
  let used = 0
  for await (const piece of source) {
    for (let start = 0; start < piece.length;) {
      const copied = piece.copy(chunk, used, start)
      start += copied
      used = (used + copied) % chunk.length
      if (used === 0) yield chunk
    }
  }
  if (used > 0) yield chunk.subarray(0, used)
}

export async function upload(
  gate: Calls,
  uploadId: string,
  archive: AsyncIterable<Buffer>,
): Promise<Pick<Checkpoint, 'digest' | 'storedBytes'>> {
  const hash = createHash('sha256')
  // The chunk's memory is used again, so it is read before anything is awaited.
  const send = (chunk: Buffer, index: number): Promise<AnswerOf<'putChunk'>> => {
    hash.update(chunk)
    return gate.call('putChunk', { uploadId, index, data: chunk.toString('base64') }, CHUNK_TIMEOUT_MS)
  }
  let storedBytes = 0
  for await (const { bytes } of windowed(chunksOf(archive), send)) storedBytes += bytes
  return { digest: hash.digest('hex'), storedBytes }
}

/** Nothing that it gives can be trusted until it has ended without throwing. */
export async function* download(gate: Calls, actionId: string, recorded: Checkpoint): AsyncGenerator<Buffer> {
  const hash = createHash('sha256')
  const chunks = Array.from({ length: Math.ceil(recorded.storedBytes / limits.chunkBytes) })
  for await (const { data } of windowed(chunks, (_, index) =>
    gate.call('getChunk', { actionId, index }, CHUNK_TIMEOUT_MS),
  )) {
    const chunk = Buffer.from(data, 'base64')
    hash.update(chunk)
    yield chunk
  }
  if (hash.digest('hex') !== recorded.digest) throw damaged(`of ${actionId} does not have the digest that is on record`)
}

/** Gives a function that counts bytes. The listener hears of the first, of the last, and now and then between. */
export function meter(
  onProgress: CheckpointRequest['onProgress'],
  phase: CheckpointProgress['phase'],
  totalBytes: number,
): (bytes: number) => void {
  let doneBytes = 0
  let nextAt = 0
  return (bytes) => {
    doneBytes += bytes
    if (!onProgress || (doneBytes < totalBytes && performance.now() < nextAt)) return
    nextAt = performance.now() + PROGRESS_MS
    try {
      onProgress({ phase, doneBytes, totalBytes })
    } catch {
      // A display that fails is no reason to lose a transfer.
    }
  }
}
