import type { z } from 'zod'
import { HoldpointError } from '#protocol'

/** An answer stays under this many UTF-16 units, plus its last item, so that it fits one NATS message. */
export const MAX_PAGE_LENGTH = 512 * 1024

export function writeCursor(place: unknown): string {
  return Buffer.from(JSON.stringify(place)).toString('base64url')
}

export function readCursor<Place>(cursor: string | undefined, schema: z.ZodType<Place>): Place | undefined {
  try {
    return cursor ? schema.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString())) : undefined
  } catch {
    throw badCursor()
  }
}

export function badCursor(): HoldpointError {
  return new HoldpointError('invalid_request', 'The cursor is not one that an earlier page from this gate gave')
}
