import { generateKeyPairSync } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { z } from 'zod'
import { unpack as unpackArchive } from '#checkpoints'
import { LedgerKey, Tickets, Tokens, Vault } from '#keys'
import { parsePipeline } from '#pipelines'
import { actionOfCapability, callSubject, HoldpointError, readCallSubject, roles } from '#protocol'
import { CommitBuilder, GENESIS, Signer, verifyExport } from '#receipts'
import { parseJson } from '#schemas'
import { unpack } from '#transport'
import { headerOf, paddingOf } from '../../dist/libs/checkpoints/format.js'
import { readCursor, writeCursor } from '../../dist/services/gateway/reading/cursor.js'

const runs = { seed: Number(process.env.FUZZ_SEED ?? 7), numRuns: Number(process.env.FUZZ_RUNS ?? 200) }
const SECRET = 'a'.repeat(43)
const ID = `act_main_${'0'.repeat(24)}`

const syntax = [...'{}[]":,.-\\\n\r\0 #&*!|>%=', 'null', '1e999', '9007199254740993', '\\ud800', '\uFEFF', '__proto__']
const edit = fc.record({
  at: fc.noBias(fc.nat()),
  removed: fc.oneof(fc.nat(2), fc.nat(60)),
  put: fc.oneof(
    fc.constantFrom('', ...syntax).map((text) => Buffer.from(text)),
    fc.uint8Array({ maxLength: 4 }),
    // A piece of the sample itself, which makes duplicate keys, repeated lines and the like.
    fc.record({ from: fc.noBias(fc.nat()), length: fc.nat(200) }),
  ),
  keepsLength: fc.boolean(),
})

/** Random bytes rarely get past a decoder's first check, so these are a valid sample with a few edits. */
function damaged(sample) {
  const apply = (bytes, { at, removed, put, keepsLength }) => {
    const start = at % (bytes.length + 1)
    const piece = 'from' in put ? bytes.subarray(put.from % bytes.length).subarray(0, put.length) : put
    const rest = bytes.subarray(start + (keepsLength ? piece.length : removed))
    return Buffer.concat([bytes.subarray(0, start), piece, rest])
  }
  return fc.array(edit, { minLength: 1, maxLength: 4 }).map((edits) => edits.reduce(apply, Buffer.from(sample)))
}

/** `decode` must take the sample. Whatever else it is given, it throws one of `codes`, or what it gives passes `judge`. */
async function fuzz(sample, decode, codes, judge) {
  await judge(await decode(Buffer.from(sample)), Buffer.from(sample))
  const property = fc.asyncProperty(damaged(sample), async (bytes) => {
    let value
    try {
      value = await decode(bytes)
    } catch (error) {
      if (!(error instanceof HoldpointError)) throw error
      return void expect(codes).toContain(error.code)
    }
    await judge(value, bytes)
  })
  await fc.assert(property, runs)
}

const CALLS = JSON.stringify([
  { id: 'one', data: { tool: 't', input: { a: [1, -2.5e3, null, true], b: 'é\n😀' } }, timeoutMs: 1000 },
  { id: 'two', data: {} },
])

test('JSON is refused, or is what JSON.parse makes of it', () =>
  fuzz(CALLS, parseJson, ['malformed_json', 'invalid_input', 'input_too_deep'], (value, bytes) =>
    expect(value).toEqual(JSON.parse(new TextDecoder().decode(bytes))),
  ))

test('a pack of calls never throws, and each fault in it has a code', () =>
  fuzz(CALLS, unpack, [], ({ calls, faults }) => {
    for (const { id } of calls) expect(id).toMatch(/^[\w-]{1,64}$/)
    for (const { error } of faults) expect(error).toBeInstanceOf(HoldpointError)
  }))

test('no token passes but the one that was issued', () => {
  const tokens = new Tokens(SECRET)
  const token = tokens.issue({ role: 'agent', name: 'bot', tenant: 'acme' })
  const verify = (bytes) => tokens.verify(String(bytes))
  return fuzz(token, verify, ['unauthenticated'], (_, bytes) => expect(String(bytes)).toBe(token))
})

test('no capability passes but the one that was issued', () => {
  const key = new LedgerKey(SECRET)
  const capability = key.capability(ID, 3)
  const read = (bytes) => key.generationOf(actionOfCapability(String(bytes)), String(bytes))
  return fuzz(capability, read, ['capability_invalid'], (generation, bytes) =>
    expect(generation).toBe(String(bytes) === capability ? 3 : undefined),
  )
})

test('sealed text and tickets open as they were sealed, or not at all', async () => {
  const [vault, tickets] = [new Vault(SECRET), new Tickets(SECRET)]
  const open = (bytes) => vault.open(ID, String(bytes))
  await fuzz(vault.seal(ID, 'é'), open, ['key_mismatch', 'format_unsupported'], (text) => expect(text).toBe('é'))
  const read = (bytes) => tickets.read('sign-in', String(bytes))
  await fuzz(tickets.issue('sign-in', { name: 'dana' }), read, [], (ticket) =>
    expect(ticket ? ticket.name : 'dana').toBe('dana'),
  )
})

test('a cursor is refused, or has the shape that was asked for', () => {
  const schema = z.tuple([z.string(), z.int().min(0)]).array()
  const read = (bytes) => readCursor(String(bytes), schema)
  return fuzz(writeCursor([['main', 12]]), read, ['invalid_request'], (places) =>
    expect(schema.optional().safeParse(places).success).toBe(true),
  )
})

test('a subject gives back the sender that it was made for, whatever is in a name or a tenant', () => {
  const text = fc.string({ unit: fc.oneof(fc.constantFrom(...'.*>~% '), fc.string({ unit: 'binary' })), minLength: 1 })
  const label = text.filter((made) => made !== '')
  const sender = fc.record({
    role: fc.constantFrom(...roles),
    name: label,
    tenant: fc.option(label, { nil: undefined }),
  })
  const property = fc.property(sender, (given) => {
    const subject = callSubject({ ...given, tokenId: 'abc' }, 'get', 'inbox')
    expect(subject).toMatch(/^([^\s.*>]+\.){6}inbox$/)
    expect(readCallSubject(subject)).toEqual({ sender: { ...given, tokenId: 'abc' }, operation: 'get', inbox: 'inbox' })
  })
  fc.assert(property, runs)
})

test('an export verifies only as whole commits, as they were signed', () => {
  const pem = (type) => ({ type, format: 'pem' })
  const keys = generateKeyPairSync('ed25519', { publicKeyEncoding: pem('spki'), privateKeyEncoding: pem('pkcs8') })
  let tip = GENESIS
  const commits = [2, 1].map((size) => {
    const builder = new CommitBuilder('main', tip, '2030-01-01T00:00:00.000Z')
    for (let count = 0; count < size; count++) builder.add(ID, { type: 'action.expired', data: {} })
    tip = builder.tip
    return builder.seal(new Signer(keys.privateKey))
  })
  const linesIn = (text) => text.split('\n').flatMap((line) => line.trim() || [])
  const verify = (bytes) => verifyExport([String(bytes)], keys.publicKey)
  return fuzz(commits.join(''), verify, ['format_unsupported'], ({ ok }, bytes) => {
    const wholes = ['', commits[0], commits.join('')].map((text) => String(linesIn(text)))
    expect(ok).toBe(wholes.includes(String(linesIn(String(bytes)))))
  })
})

test("a checkpoint's archive is refused, or holds just what is on record", () => {
  const entry = (type, path, body = '', target = undefined) => [
    headerOf({ type, mode: 0o644, mtimeMs: 0, size: body.length }, path, target),
    Buffer.from(body),
    Buffer.alloc(paddingOf(body.length)),
  ]
  const archive = Buffer.concat([
    ...entry('File', 'state.json', '{}'),
    ...entry('File', `workspace/${'n'.repeat(120)}`, 'text'),
    ...entry('Link', 'workspace/same', '', `workspace/${'n'.repeat(120)}`),
    Buffer.alloc(1024),
  ])
  // A header whose checksum is wrong is refused unread.
  const mendChecksums = (bytes) => {
    for (let at = 0; at + 512 <= bytes.length; at += 512) {
      const block = bytes.subarray(at, at + 512)
      if (block.toString('latin1', 257, 262) !== 'ustar') continue
      const sum = block.fill(' ', 148, 156).reduce((total, byte) => total + byte)
      block.write(`${sum.toString(8).padStart(6, '0')}\0`, 148)
    }
    return bytes
  }
  const restore = async (bytes) => {
    const found = { entries: 0, bytes: 0 }
    const workspace = { add: () => found.entries++, write: () => {}, finish: () => {} }
    await unpackArchive([mendChecksums(bytes)], { bytes: 6, entries: 2 }, workspace, (count) => (found.bytes += count))
    return found
  }
  return fuzz(archive, restore, ['checkpoint_damaged'], (found) => expect(found).toEqual({ entries: 2, bytes: 6 }))
})

test('a pipeline is refused, or can be sent as JSON', () => {
  const sample = readFileSync(new URL('../../examples/pipeline/pipeline.yaml', import.meta.url))
  const parse = (bytes) => parsePipeline(String(bytes), 'pipeline.yaml')
  return fuzz(sample, parse, ['pipeline_invalid'], (pipeline) =>
    expect(JSON.parse(JSON.stringify(pipeline))).toEqual(pipeline),
  )
})
