import { createHash } from 'node:crypto'
import { describe, expect, test } from '@jest/globals'
import canonicalize from 'canonicalize'
import * as fc from 'fast-check'
import { hashInput } from '#config'
import { parseJson } from '#schemas'

const sha256 = (text) => createHash('sha256').update(text).digest('hex')
const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth))
const parse = (text) => parseJson(Buffer.from(text))

function faultOf(work) {
  try {
    work()
  } catch ({ code, issues, message }) {
    return { code, path: issues?.[0].path, message }
  }
}

const { value: json } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(
      fc.constant(null),
      fc.boolean(),
      fc.maxSafeInteger(),
      fc.double({ min: 1e-9, max: 1e9, noNaN: true }),
      fc.string({ unit: 'binary' }),
    ),
    fc.array(tie('value')),
    fc.dictionary(fc.oneof(fc.string({ unit: 'binary' }), fc.nat(20).map(String)), tie('value')),
  ),
}))

describe('the input hash', () => {
  test('is the SHA-256 of the RFC 8785 form', () => {
    const input = { b: [1.0, 1e-7, -0], a: 'é\n', 10: true, 9: null, at: new Date(0), absent: undefined }
    expect(hashInput(input).hash).toBe(
      sha256('{"10":true,"9":null,"a":"é\\n","at":"1970-01-01T00:00:00.000Z","b":[1,1e-7,0]}'),
    )
  })

  test('survives any trip through JSON, and any order of keys', async () => {
    const reversed = (_key, value) =>
      value && typeof value === 'object' && !Array.isArray(value)
        ? Object.fromEntries(Object.entries(value).reverse())
        : value
    await fc.assert(
      fc.property(json, (value) => {
        expect(hashInput(parse(JSON.stringify(value, reversed, 2))).hash).toBe(hashInput(value).hash)
      }),
      { seed: 8785, numRuns: 300 },
    )
  })

  test('agrees with the reference implementation of RFC 8785', async () => {
    const keys = ['__proto__', 'toJSON', 'length', '10', '9', '', '\ufb33', '\u{1f600}', '\u007f"\\\u2028']
    const awkward = Object.fromEntries(keys.map((key) => [key, key.repeat(3000)]))
    const wide = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [keys[index % 9] + (index % 101), index]))
    await fc.assert(
      fc.property(json, (value) => void expect(hashInput(value).hash).toBe(sha256(canonicalize(value)))),
      { seed: 8785, numRuns: 1000, examples: [[awkward], [wide]] },
    )
  })

  const cycle = { self: {} }
  cycle.self = cycle

  test.each([
    [{ amount: NaN }, 'input.amount'],
    [{ items: [1, Infinity] }, 'input.items[1]'],
    [{ id: 2 ** 53 }, 'input.id'],
    [{ id: BigInt(1) }, 'input.id'],
    [{ 'a b': new Map() }, 'input["a b"]'],
    [{ when: new Date(NaN) }, 'input.when'],
    [{ list: [undefined] }, 'input.list[0]'],
    [{ toJSON: () => 1 }, 'input.toJSON'],
    [{ text: '\ud800' }, 'input.text'],
    [cycle, 'input.self'],
  ])('refuses what JSON cannot carry (%#), with its path', (input, path) => {
    expect(faultOf(() => hashInput(input))).toMatchObject({ code: 'invalid_input', path })
  })

  test('takes 256 KB and 64 levels, and no more', () => {
    const codeOf = (input) => faultOf(() => hashInput(input))?.code
    const sized = (bytes) => 'é'.repeat(1000) + 'x'.repeat(bytes - 2002)
    expect([sized(262_144), sized(262_145), nested(64), nested(65)].map(codeOf)).toEqual([
      undefined,
      'input_too_large',
      undefined,
      'input_too_deep',
    ])
  })

  test('refuses a small value that is enormous when written out', () => {
    let bomb = []
    for (let level = 0; level < 60; level++) bomb = [bomb, bomb]
    expect(faultOf(() => hashInput(bomb)).code).toBe('input_too_large')
  })
})

describe('JSON from outside', () => {
  test.each([
    ['{"input":{"a":1,"a":2}}', 'invalid_input', 'input.a'],
    ['{"a":1,"\\u0061":2}', 'invalid_input', 'a'],
    ['{"n":[9007199254740993]}', 'invalid_input', 'n[0]'],
    ['{"n":1e999}', 'invalid_input', 'n'],
    ['{"a":1,}', 'malformed_json', undefined],
    ['{"a":1} // why', 'malformed_json', undefined],
    ['', 'malformed_json', undefined],
  ])('%s is refused as %s', (text, code, path) => {
    expect(faultOf(() => parse(text))).toMatchObject({ code, path })
  })

  test('a key is refused exactly when it is there twice, however the text is spaced and whatever its strings hold', async () => {
    const text = fc.string({ unit: fc.constantFrom('a', '"', ':', ' ', '\\', '\n'), maxLength: 3 })
    const space = fc.constantFrom('', ' ', '\r\n\t')
    const entries = fc.array(fc.tuple(text, space, fc.oneof(text, json)), { maxLength: 6 })
    await fc.assert(
      fc.property(entries, (fields) => {
        const written = fields.map(([key, gap, value]) => `${JSON.stringify(key)}${gap}:${gap}${JSON.stringify(value)}`)
        const isRepeated = new Set(fields.map(([key]) => key)).size < fields.length
        expect(faultOf(() => parse(`[{${written}}]`))?.code).toBe(isRepeated ? 'invalid_input' : undefined)
      }),
      { seed: 8259, numRuns: 2000 },
    )
  })

  test.each(['[', '[ '])('nesting is refused past 256 levels of %j, and never overflows the stack', (open) => {
    const codeAt = (depth) => faultOf(() => parse(open.repeat(depth) + ']'.repeat(depth)))?.code
    expect([256, 257, 200_000].map(codeAt)).toEqual([undefined, 'input_too_deep', 'input_too_deep'])
  })

  test('an error names a place, and never quotes the text', () => {
    expect(faultOf(() => parse('{\n  "card": secret4242 }')).message).toMatch(/^(?!.*secret).*line 2, column 11/)
  })

  test('a byte order mark changes nothing, and bytes that are not UTF-8 are refused', () => {
    expect(parse('\uFEFF{"a":1}\r\n')).toEqual({ a: 1 })
    expect(faultOf(() => parseJson(Buffer.from([0x22, 0xe9, 0x22]))).code).toBe('malformed_json')
  })
})
