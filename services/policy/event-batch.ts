import { isUtf8 } from 'node:buffer'
import { createScanner } from 'jsonc-parser'
import { limits } from '#protocol'

/** Enough to reach the first mark of any JSON that people write. */
const LEAD_BYTES = 256

const decoder = new TextDecoder()

/**
 * The events of a message: those of a CloudEvents batch, or else the message itself. Each is cut out as it was written,
 * so it is checked, and kept if it is refused, just as if it had come alone.
 */
export function eventsIn(data: Uint8Array): Uint8Array[] {
  if (!/^\s*\[/.test(decoder.decode(data.subarray(0, LEAD_BYTES))) || !isUtf8(data)) return [data]
  const text = decoder.decode(data)
  try {
    if ((JSON.parse(text) as unknown[]).length > limits.callsPerMessage) return [data]
  } catch {
    return [data]
  }

  const events: Uint8Array[] = []
  const scanner = createScanner(text, true)
  let [depth, start] = [0, 0]
  do {
    scanner.scan()
    const at = scanner.getTokenOffset()
    const mark = text[at]
    if (depth === 1 && (mark === ',' || mark === ']')) {
      const event = text.slice(start, at).trim()
      if (event) events.push(Buffer.from(event))
    }
    if (mark === '[' || mark === '{') depth++
    if (mark === ']' || mark === '}') depth--
    if (depth === 1 && (mark === ',' || mark === '[')) start = at + 1
  } while (depth > 0)
  return events
}
