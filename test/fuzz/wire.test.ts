import { generateKeyPairSync } from 'node:crypto'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { z } from 'zod'
import { hashInput } from '#config'
import { LedgerKey, openBatch, sealBatch, Tickets, Tokens, Vault } from '#keys'
import { Caller, LoginIssuer } from '#nats'
import * as protocol from '#protocol'
import { eventSchema, label, parseJson, requestSchemas, validate } from '#schemas'
import { admissionFor, tokenIdOfUser } from '#topology'
import { unpack } from '#transport'
import { readCall } from '../../dist/services/gateway/http/read-request.js'
import { voteFrom } from '../../dist/services/gateway/inbox/deciding/forms.js'
import { listCursor } from '../../dist/services/gateway/reading/action-reader.js'
import { readCursor, writeCursor } from '../../dist/services/gateway/reading/cursor.js'
import { accepted, damagedBytes, damagedJson, damagedText, expectRefusal, fuzz, misshapen } from './fuzz.js'

const BAD_JSON = ['malformed_json', 'invalid_input', 'input_too_deep']
const BAD_REQUEST = [...BAD_JSON, 'invalid_request', 'input_too_large']
const ID = 'act_main_0123456789abcdef01234567'
const request = {
  tool: 'refund',
  input: { amount: 1.5, items: ['é', null, { a: 1, b: true }] },
  user: 'sam',
  scopes: ['read'],
}
const text = (bytes) => new TextDecoder().decode(bytes)
const base64 = (json) => Buffer.from(json).toString('base64url')

test('JSON is read as the standard parser reads it, or refused', () =>
  fuzz(damagedJson(request), async (bytes) => {
    const read = await accepted(() => parseJson(bytes), ...BAD_JSON)
    if (read) expect(JSON.stringify(read.value)).toBe(JSON.stringify(JSON.parse(text(bytes))))
  }))

test('JSON of any depth is an input within the limit, or refused', () =>
  fuzz(
    fc.tuple(
      fc.constantFrom(['[', ']'], ['{"a":', '}'], ['[ ', ']']),
      fc.integer({ min: 1, max: 20_000 }),
      fc.boolean(),
    ),
    async ([[open, close], depth, isClosed]) => {
      const bytes = Buffer.from(`${open.repeat(depth)}1${isClosed ? close.repeat(depth) : ''}`)
      const read = await accepted(() => hashInput(parseJson(bytes)), ...BAD_JSON)
      expect(read !== undefined).toBe(isClosed && depth <= protocol.limits.inputDepth)
    },
    12,
  ))

test('each item of a pack is a call or has a refusal, and each call is a request or has one', () =>
  fuzz(
    fc.tuple(
      damagedJson([
        { id: 'a', timeoutMs: 5, data: request },
        { id: 'b', data: { actionId: ID, waitMs: 1 } },
      ]),
      fc.constantFrom('prepare', 'get', ...protocol.operationNames),
    ),
    async ([bytes, operation]) => {
      const { calls, faults } = unpack(bytes)
      for (const { error } of faults) expectRefusal(error, BAD_REQUEST)
      for (const { id, data } of calls) {
        expect(id).toMatch(/^[\w-]{1,64}$/)
        await accepted(() => validate(requestSchemas[operation], data), 'invalid_request')
      }
      const sent = await accepted(() => parseJson(bytes), ...BAD_JSON)
      if (sent) expect(calls.length + faults.length).toBe(Array.isArray(sent.value) ? sent.value.length : 1)
    },
  ))

test("no message on a caller's inbox throws, which would close its connection", () =>
  fuzz(
    damagedJson([
      { id: 'a', data: 1 },
      { id: 'b', error: { code: 'not_found', message: 'No' } },
    ]),
    async (data) => {
      let receive
      const caller = new Caller(
        { publish() {}, subscribe: (_subject, given) => ((receive = given), () => {}) },
        { role: 'agent', name: 'bot' },
      )
      const calls = Promise.allSettled(['a', 'b'].map((id) => caller.call('get', '{}', 1000, id)))
      try {
        receive({ data })
      } finally {
        caller.close()
      }
      for (const { reason } of await calls) if (reason) expect(reason).toBeInstanceOf(protocol.HoldpointError)
    },
  ))

test('an event is a request with an id, or refused', () =>
  fuzz(
    damagedJson({ specversion: '1.0', type: 'action.planned', source: 's', id: 'e1', data: request }),
    async (bytes) => {
      const event = await accepted(() => validate(eventSchema, parseJson(bytes)), ...BAD_REQUEST)
      if (!event) return
      const { id, data } = JSON.parse(text(bytes))
      expect(JSON.parse(JSON.stringify(event.value))).toMatchObject({ id, data: { tool: data.tool, user: data.user } })
      await accepted(() => hashInput(event.value.data.input), ...BAD_REQUEST)
    },
  ))

test("an HTTP request's path wins or is refused, and never gives way to its body", () =>
  fuzz(damagedJson({ actionId: ID, decision: 'approved' }), async (body) => {
    const call = await accepted(
      () => readCall('approval', { headers: {}, query: {}, params: { actionId: ID }, body }),
      ...BAD_REQUEST,
    )
    if (call) expect(call.value.data.actionId).toBe(ID)
  }))

test("an inbox's form is a vote on one approval, or refused", () =>
  fuzz(
    damagedText(
      'decision=approved&approvalId=a1&reason=ok&input=%7B%22a%22%3A1%7D&uses=2&minutes=5&field=amount&ceiling=9',
    ),
    async (form) => {
      const fields = new URLSearchParams(form)
      const vote = await accepted(
        () => validate(requestSchemas.approval, { actionId: ID, ...voteFrom(fields) }),
        ...BAD_REQUEST,
      )
      if (vote)
        expect(vote.value).toMatchObject({ decision: fields.get('decision'), approvalId: fields.get('approvalId') })
    },
  ))

const name = fc
  .string({
    unit: fc.oneof(fc.constantFrom(...'.*>~% /'), fc.string({ unit: 'binary', minLength: 1, maxLength: 1 })),
    minLength: 1,
  })
  .filter((given) => label.safeParse(given).success)
const principal = fc.record({
  role: fc.constantFrom(...protocol.roles),
  name,
  tenant: fc.option(name, { nil: undefined }),
})
const tokens = new Tokens('a key')

test('any name and tenant come back from a token, its subjects and its login, and add no wildcard', () =>
  fuzz(principal, (given) => {
    const claims = tokens.verify(tokens.issue(given))
    expect(claims).toMatchObject(given)
    const subject = protocol.callSubject(claims, 'get', 'in')
    expect(subject).toMatch(/^([\w%~-]+\.){6}in$/)
    expect(protocol.readCallSubject(subject)).toEqual({ sender: claims, operation: 'get', inbox: 'in' })
    expect(protocol.readEventSubject(protocol.eventSubject(claims))).toEqual(claims)
    expect(tokenIdOfUser(admissionFor(claims).name)).toBe(claims.tokenId)
  }))

test('an inbox of its own choosing lets a sender be nobody else', () =>
  fuzz(
    fc.tuple(
      damagedText('0123456789ab~acme').filter((inbox) => /^[^.\s]+$/.test(inbox)),
      fc.constantFrom(undefined, 'ffffffffffff'),
    ),
    ([inbox, tokenId]) => {
      const sender = { role: 'agent', name: 'bot', tokenId }
      expect(protocol.readCallSubject(protocol.callSubject(sender, 'get', inbox))).toEqual({
        sender,
        operation: 'get',
        inbox,
      })
    },
  ))

// Fixed, so that a seed gives the same cases again.
const tokenClaims = ['agent', 'bot', '0123456789ab', 'acme']
const token = tokens.sign(`hp1_${base64(JSON.stringify(tokenClaims))}`)
const changedToken = fc.oneof(
  damagedText(token),
  misshapen(tokenClaims).map((json) => `hp1_${base64(json)}.${token.split('.')[1]}`),
)

test('no changed token passes, and what one claims is text', () =>
  fuzz(changedToken, async (given) => {
    // The genuine one is remembered, which must not vouch for another with the same claims.
    tokens.verify(token)
    expect((await accepted(() => tokens.verify(given), 'unauthenticated')) !== undefined).toBe(given === token)
    const claims = await accepted(() => protocol.readClaims(given), 'unauthenticated')
    if (!claims) return
    const { role, name, tokenId, tenant = '' } = claims.value
    expect([role, name, tokenId, tenant].map((part) => typeof part)).toEqual(Array(4).fill('string'))
    expect(protocol.callSubject(claims.value, 'get', 'in')).toMatch(/^([\w%~-]*\.){6}in$/)
  }))

test('a login request is passed over, refused, or admitted for its own token', async () => {
  const issuer = new LoginIssuer(generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }))
  let receive
  issuer.serve({ subscribe: (_subject, given) => (receive = given) }, async ({ password = '' }) =>
    admissionFor(tokens.verify(password)),
  )
  const claims = { nats: { server_id: { id: 'N1' }, user_nkey: 'U1', connect_opts: { user: 'bot', pass: token } } }
  const isAdmitted = async (data) => {
    let answer
    receive({
      data: Buffer.from(data),
      respond: (jwt) => (answer = JSON.parse(Buffer.from(jwt.split('.')[1], 'base64url'))),
    })
    await nextTurn()
    return answer?.nats.jwt !== undefined
  }
  const jwtOf = (json) => `e30.${base64(json)}.signature`
  expect(await isAdmitted(jwtOf(JSON.stringify(claims)))).toBe(true)
  await fuzz(fc.oneof(damagedJson(claims).map(jwtOf), damagedText(jwtOf(JSON.stringify(claims)))), async (jwt) => {
    if (await isAdmitted(jwt))
      expect(JSON.parse(Buffer.from(jwt.split('.')[1], 'base64url')).nats.connect_opts.pass).toBe(token)
  })
})

test('no changed capability passes', () => {
  const key = new LedgerKey('a key')
  const capability = key.capability(ID, 10)
  const respelled = fc
    .constantFrom('010', '1e1', '0xa', ' 10', '+10')
    .map((ten) => capability.replace('.10.', `.${ten}.`))
  return fuzz(fc.oneof({ arbitrary: damagedText(capability), weight: 20 }, respelled), async (given) => {
    const actionId = await accepted(() => protocol.actionOfCapability(given), 'capability_invalid')
    expect(actionId && key.generationOf(actionId.value, given)).toBe(given === capability ? 10 : undefined)
  })
})

test('no changed sealed text or ticket opens', async () => {
  const [vault, tickets] = [new Vault('a key'), new Tickets('a key')]
  const sealed = vault.seal(ID, 'a secret')
  await fuzz(damagedText(sealed), async (given) => {
    const opened = await accepted(() => vault.open(ID, given), 'key_mismatch', 'format_unsupported')
    expect(opened?.value).toBe(given === sealed ? 'a secret' : undefined)
  })
  const bytes = vault.sealBytes(ID, 'a secret')
  await fuzz(damagedBytes(bytes), async (given) => {
    expect((await accepted(() => vault.openBytes(ID, given), 'key_mismatch')) !== undefined).toBe(given.equals(bytes))
  })
  const ticket = tickets.issue('link', { name: 'dana' }, 86_400_000)
  await fuzz(damagedText(ticket), (given) =>
    expect(tickets.read('link', given)?.name).toBe(given === ticket ? 'dana' : undefined),
  )
})

test('a batch gives each text to its own action alone, and none once it is changed', async () => {
  const vault = new Vault('a key')
  const owned = fc.array(fc.jsonValue({ stringUnit: 'binary' }), { minLength: 1, maxLength: 5 })
  await fuzz(owned, (values) => {
    const texts = values.map((value, place) => [`${ID}${place}`, `"\\u001e"\n${JSON.stringify(value)}`])
    const batch = sealBatch(vault, 'copy', texts)
    for (const [place, [actionId, text]] of texts.entries()) {
      const open = openBatch(vault, 'copy', batch)
      expect([open(actionId, place), open(actionId, place + 1), open(ID, place)]).toEqual([text, undefined, undefined])
      expect(openBatch(vault, 'result', batch)(actionId, place)).toBeUndefined()
    }
  })
  const batch = sealBatch(vault, 'copy', [[ID, '"a secret"']])
  expect(batch.includes('secret')).toBe(false)
  await fuzz(damagedBytes(batch), (given) =>
    expect(openBatch(vault, 'copy', given)(ID, 0)).toBe(given.equals(batch) ? '"a secret"' : undefined),
  )
})

test('a cursor is a place that can be asked for, or refused', async () => {
  const place = { createdAt: '2030-01-31T09:00:00.000Z', actionId: ID }
  await fuzz(fc.oneof(damagedText(writeCursor(place)), damagedJson(place).map(base64)), async (cursor) => {
    const read = await accepted(() => readCursor(cursor, listCursor), 'invalid_request')
    if (read?.value) expect(readCursor(writeCursor(read.value), listCursor)).toEqual(read.value)
    if (read?.value) expect(new Date(read.value.createdAt).getTime()).toBeGreaterThanOrEqual(0)
  })
  await fuzz(damagedText(protocol.tailCursor(20)), (cursor) =>
    z.int().min(0).optional().parse(protocol.readTailCursor(cursor)),
  )
})
