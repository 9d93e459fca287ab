import { isUtf8 } from 'node:buffer'
import { printParseErrorCode, visit } from 'jsonc-parser'
import { HoldpointError, jsonFault, limits, numberFault } from '#protocol'

/** Room for the envelopes around an input, whose own depth is checked exactly later. */
const MAX_DEPTH = limits.inputDepth + 8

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
    // Text that comes back the same has lost nothing. All that the SDK sends does.
    if (JSON.stringify(value) !== text) inspect(text)
    return value
  } catch (error) {
    if (error instanceof HoldpointError) throw error
    inspect(text)
    throw new HoldpointError('malformed_json', 'This is not valid JSON')
  }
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
