import { expect, jest } from '@jest/globals'
import * as fc from 'fast-check'
import { HoldpointError } from '#protocol'

// For a long run: FUZZ_SCALE=200 FUZZ_SEED=$RANDOM npm run jest -- test/fuzz
const scale = Number(process.env.FUZZ_SCALE ?? 1)
const seed = Number(process.env.FUZZ_SEED ?? 7)
jest.setTimeout(90_000 * scale)

export function fuzz(arbitrary, check, runs = 200) {
  const property = fc.property(arbitrary, async (value) => void (await check(value)))
  // A case is a sample and a few edits, so shrinking gains little, and it can take minutes.
  return fc.assert(property, { seed, endOnFailure: true, numRuns: Math.ceil(runs * scale) })
}

const PIECES = [
  ...'{}[]",:\\.~%*>-+=_/&!|#@ \t\r\n\0é😀\uFEFF\u00A0\u2028',
  ...[
    'null',
    'true',
    '0',
    '-1',
    '1e999',
    '9007199254740993',
    '""',
    '[]',
    '{}',
    '\\u0000',
    '\\ud800',
    '__proto__',
    '..',
    '%zz',
  ],
]

const piece = fc.oneof(
  fc.constantFrom(...PIECES).map((text) => Buffer.from(text)),
  fc.uint8Array({ maxLength: 3 }),
)
const place = fc.noBias(fc.nat())
const edit = fc.record({
  kind: fc.constantFrom('flip', 'flip', 'insert', 'replace', 'delete', 'copy', 'repeat', 'cut'),
  place,
  other: place,
  length: fc.integer({ min: 1, max: 12 }),
  piece,
})

function apply(bytes, { kind, place, other, length, piece }) {
  const at = place % (bytes.length + 1)
  const from = other % (bytes.length + 1)
  const splice = (removed, added) =>
    Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)])
  return {
    flip: () => splice(1, [bytes[at] ^ (1 << (other % 8))]),
    insert: () => splice(0, piece),
    replace: () => splice(piece.length, piece),
    delete: () => splice(length, []),
    copy: () => splice(0, bytes.subarray(from, from + length)),
    repeat: () => splice(0, bytes.toString('latin1', at, at + 1 + (length % 3)).repeat(2 ** length)),
    cut: () => bytes.subarray(0, at),
  }[kind]()
}

/** One of the samples, with up to three edits. */
export function damagedBytes(...samples) {
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) => edits.reduce(apply, Buffer.from(sample)))
}

export const damagedText = (...samples) => damagedBytes(...samples).map(String)

const oddValue = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, '', -1, 0.5, 2 ** 53, 'x'.repeat(600), { toString: 0 }),
)

/** The sample with any value, or none, in the place of one of its own. It is still JSON, and so gets past the parser. */
export function misshapen(sample) {
  const replace = (value, [step, ...steps], odd) => {
    const keys = typeof value === 'object' && value !== null ? Object.keys(value) : []
    if (step === undefined || keys.length === 0) return odd
    const key = keys[step % keys.length]
    return Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: replace(value[key], steps, odd) })
  }
  return fc
    .tuple(fc.array(place, { maxLength: 5 }), oddValue)
    .map(([steps, odd]) => JSON.stringify(replace(sample, steps, odd) ?? null))
}

export function damagedJson(sample) {
  return fc.oneof(
    damagedBytes(JSON.stringify(sample), JSON.stringify(sample, null, 1)),
    misshapen(sample).map((text) => Buffer.from(text)),
  )
}

export function expectRefusal(error, codes) {
  if (!(error instanceof HoldpointError)) throw error
  expect(codes).toContain(error.code)
  expect(error.message).toMatch(/\w+ \w+/)
  expect(error.message.length).toBeLessThan(20_000)
}

/** Gives `{ value }`, or nothing if it was refused with one of the codes. Any other failure is the test's. */
export async function accepted(decode, ...codes) {
  try {
    return { value: await decode() }
  } catch (error) {
    return void expectRefusal(error, codes)
  }
}
