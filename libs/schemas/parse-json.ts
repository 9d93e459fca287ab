import { isUtf8 } from 'node:buffer'
import { printParseErrorCode, visit } from 'jsonc-parser'
import { HoldpointError, jsonFault, limits, numberFault } from '#protocol'

/** This keeps the stack safe, and refuses the whole message. An input's own limit is checked later, for its call alone. */
const MAX_DEPTH = 4 * limits.inputDepth

const decoder = new TextDecoder()

/**
 * Parses JSON from outside, and refuses what `JSON.parse` would change in silence: a duplicate key, or a number too
 * large to hold. Errors name a place and never quote the text.
 */
export function parseJson(bytes: Uint8Array): unknown {
  if (!isUtf8(bytes)) throw new HoldpointError('malformed_json', 'This is not valid JSON: it is not UTF-8')
  const text = decoder.decode(bytes)
  try {
    const value: unknown = JSON.parse(text)
    // Nothing is lost if there are as many keys as were written, or else if the text comes back the same.
    if (keysIn(value, 1) !== mostKeysIn(text) && JSON.stringify(value) !== text) inspect(text)
    return value
  } catch (error) {
    if (error instanceof HoldpointError) throw error
    inspect(text)
    throw new HoldpointError('malformed_json', 'This is not valid JSON')
  }
}

/** NaN if it has a number that calls for a closer look. */
function keysIn(value: unknown, depth: number): number {
  if (typeof value === 'number' && numberFault(value)) return NaN
  if (typeof value !== 'object' || value === null) return 0
  if (depth > MAX_DEPTH) throw new RangeError('It is nested too deeply')
  let count = 0
  if (Array.isArray(value)) for (const item of value) count += keysIn(item, depth + 1)
  else for (const field of Object.values(value)) count += 1 + keysIn(field, depth + 1)
  return count
}

/** Each key ends in a quotation mark and, past any white space, a colon. A string may hold more that looks like that. */
function mostKeysIn(text: string): number {
  let count = 0
  for (let colon = text.indexOf(':'); colon >= 0; colon = text.indexOf(':', colon + 1)) {
    let before = colon - 1
    while (text.charCodeAt(before) <= 0x20) before--
    if (text[before] === '"') count++
  }
  return count
}

function inspect(text: string): void {
  const keysByLevel: Set<string>[] = []
  const leave = (): void => void keysByLevel.pop()
  const enter = (_at: number, _length: number, _line: number, _column: number, path: () => PropertyKey[]): void => {
    if (keysByLevel.push(new Set()) <= MAX_DEPTH) return
    throw jsonFault('input_too_deep', path().slice(0, 8), `is nested deeper than ${limits.inputDepth} levels`)
  }
  const visitor: Parameters<typeof visit>[1] = {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onObjectEnd: leave,
    onArrayEnd: leave,
    onObjectProperty(key, _at, _length, _line, _column, path) {
      const keys = keysByLevel.at(-1)!
      if (keys.has(key)) throw jsonFault('invalid_input', [...path(), key], 'is a duplicate key')
      keys.add(key)
    },
    onLiteralValue(value: unknown, _at, _length, _line, _column, path) {
      const fault = typeof value === 'number' && numberFault(value)
      if (fault) throw jsonFault('invalid_input', path(), fault)
    },
    onError(code, _at, _length, line, column) {
      const place = `line ${line + 1}, column ${column + 1}`
      throw new HoldpointError('malformed_json', `This is not valid JSON: ${printParseErrorCode(code)} at ${place}`)
    },
  }
  visit(text, visitor, { disallowComments: true })
}
