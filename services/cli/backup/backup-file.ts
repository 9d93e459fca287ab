import { hash, randomBytes } from 'node:crypto'
import type { FileHandle } from 'node:fs/promises'
import { Vault, type KeyFolder } from '#keys'
import type { SnapshotHead } from '#nats'
import { HoldpointError } from '#protocol'
import type { Link } from '#receipts'

const FORMAT = 1
const HEADER = /^\{"holdpoint":"backup","format":(\d{1,9})[^\n]*\n/
const MAX_HEADER_BYTES = 512
const LENGTH_BYTES = 4
/** Above the largest message that the server takes. */
const MAX_FRAME_BYTES = 8 * 1024 * 1024
const [JSON_FRAME, CHUNK_FRAME] = [0, 1]

export interface Summary {
  /** Whatever happened after this may be missing. */
  takenAt: string
  streams: string[]
  /** The end of each receipt stream. */
  tips: (Link & { stream: string })[]
}

/** A backup is each stream's head followed by its chunks, and then the summary. */
export type Frame = SnapshotHead | Uint8Array | Summary

/** Each frame has a key of its own, from the header and its place. So none can be moved, dropped or taken from another file. */
function ownerOf(header: string, index: number): string {
  return `backup ${hash('sha256', header)} ${index}`
}

export function isSummary(frame: Frame): frame is Summary {
  return 'takenAt' in frame
}

export async function* encode(keys: KeyFolder, frames: AsyncIterable<Frame>): AsyncGenerator<Buffer> {
  const vault = new Vault(keys.read('jetstream.key'))
  const id = randomBytes(16).toString('hex')
  const header = `${JSON.stringify({ holdpoint: 'backup', format: FORMAT, keys: keys.id, id })}\n`
  yield Buffer.from(header)
  let index = 0
  for await (const frame of frames) {
    const [kind, body] =
      frame instanceof Uint8Array ? [CHUNK_FRAME, frame] : [JSON_FRAME, Buffer.from(JSON.stringify(frame))]
    const sealed = vault.sealBytes(ownerOf(header, index++), Buffer.concat([Buffer.of(kind), body]))
    const length = Buffer.alloc(LENGTH_BYTES)
    length.writeUInt32BE(sealed.length)
    yield Buffer.concat([length, sealed])
  }
}

/** Gives only genuine frames, in their order. It ends with the summary, or else throws. */
export async function* decode(keys: KeyFolder, file: FileHandle, name: string): AsyncGenerator<Frame> {
  const vault = new Vault(keys.read('jetstream.key'))
  const read = async (position: number, length: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position)
    return buffer.subarray(0, bytesRead)
  }
  const header = headerOf(keys, (await read(0, MAX_HEADER_BYTES)).toString('latin1'), name)
  const { size } = await file.stat()
  const damaged = (how: string): HoldpointError => new HoldpointError('backup_damaged', `${name} ${how}`)

  for (let index = 0, position = header.length; ; index++) {
    const start = position + LENGTH_BYTES
    if (start > size) throw damaged('is cut off')
    const length = (await read(position, LENGTH_BYTES)).readUInt32BE()
    if (length > MAX_FRAME_BYTES) throw damaged(`is damaged at byte ${position}`)
    if (start + length > size) throw damaged('is cut off')
    const sealed = await read(start, length)
    let plain: Buffer
    try {
      plain = vault.openBytes(ownerOf(header, index), sealed)
    } catch {
      throw damaged(`is damaged before byte ${start + length}`)
    }
    position = start + length
    const frame = plain[0] === CHUNK_FRAME ? plain.subarray(1) : (JSON.parse(plain.toString('utf8', 1)) as Frame)
    if (isSummary(frame) && position < size) throw damaged('has something after its end')
    yield frame
    if (isSummary(frame)) return
  }
}

function headerOf(keys: KeyFolder, start: string, name: string): string {
  const [header, format] = HEADER.exec(start) ?? []
  if (!header) throw new HoldpointError('backup_damaged', `${name} does not begin as a Holdpoint backup does`)
  if (Number(format) !== FORMAT)
    throw new HoldpointError('format_unsupported', `${name} has format ${format}; this release reads ${FORMAT}`)
  if (header.includes(`"keys":"${keys.id}"`)) return header
  throw new HoldpointError('key_mismatch', `${keys.path} does not hold the keys of the gate that ${name} is from`)
}
