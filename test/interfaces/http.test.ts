import { randomUUID } from 'node:crypto'
import { STATUS_CODES } from 'node:http'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { eventually, refund, TestGate } from '../support/gate.js'
import { CALLBACK_SECRET, CONFIG, nested, order } from './config.js'
import { Contract } from './openapi.js'

let gate, contract, bot, dana, operator

beforeAll(async () => {
  gate = await TestGate.start(CONFIG)
  contract = new Contract((await gate.http('GET', '/openapi.json')).body)
  bot = gate.token('agent', 'bot')
  dana = gate.token('approver', 'dana')
  operator = gate.token('operator', 'ops')
})
afterAll(() => gate?.dispose())

/** Every exchange in this file is held to /openapi.json. */
async function send(method, path, token, body?, headers?) {
  const response = await gate.http(method, path, { token, body, headers })
  expect(contract.faultsOf(method, path, body, response)).toEqual([])
  return response
}
const get = (path, token = bot) => send('GET', path, token)
const post = (path, body?, token = bot, headers?) => send('POST', path, token, body, headers)
const plan = (body, headers?) => post('/v1/actions', body, bot, headers)
const withInput = (json) => `{"tool":"orders.read","user":"sam","input":${json}}`
const cursorOf = (place) => Buffer.from(JSON.stringify(place)).toString('base64url')

function expectProblem(response, status, code, detail = '') {
  expect(response).toMatchObject({ status, body: { status, code, title: STATUS_CODES[status] } })
  expect(response.headers.get('content-type')).toMatch(/^application\/problem\+json/)
  expect(response.body.detail).toContain(detail)
}

describe('a plan that names its attempt', () => {
  test('hears "go" at once, as only that attempt does again, and only until it reports', async () => {
    const request = refund(20, { idempotencyKey: randomUUID(), attemptId: 'first', context: { thread: 7 } })
    const { body } = await plan(request)
    const { actionId } = body
    const { tool, user, input, context } = request
    const execution = { actionId, attemptId: 'first', tool, user, input, context }
    expect(body).toEqual({ status: 'executing', actionId, execution })
    expect((await plan(request)).body).toEqual(body)
    expect((await plan({ ...request, attemptId: 'second' })).body).toEqual({ status: 'executing', actionId, context })
    expectProblem(await plan({ ...request, input: { ...input, amount: 30 } }), 409, 'idempotency_conflict')
    await post(`/v1/actions/${actionId}/outcome`, { attemptId: 'first', status: 'succeeded' })
    expect((await plan(request)).body).toEqual({ status: 'succeeded', actionId, context })
  })

  test.each([
    ['an ask', refund(200), 'pending_approval'],
    ['a denial', refund(900), 'denied'],
    ['an input that its schema changes', { tool: 'orders.ship', input: { count: '2' }, user: 'sam' }, 'ready'],
    ['a connection', order({}, { connection: 'crm' }), 'ready'],
    ['a hosted tool', { tool: 'orders.count', input: {}, user: 'sam' }, 'executing'],
  ])('gets the usual answer for %s', async (_, request, status) => {
    const { body } = await plan({ ...request, attemptId: 'first' })
    expect(body.status).toBe(status)
    expect(body.execution).toBeUndefined()
  })
})

describe('an action', () => {
  test('is planned with 200, 202 or 403', async () => {
    expect(await plan(refund(20))).toMatchObject({ status: 200, body: { status: 'ready' } })
    expect(await plan(refund(200))).toMatchObject({ status: 202, body: { status: 'pending_approval' } })
    expect(await plan(refund(900))).toMatchObject({ status: 403, body: { status: 'denied', reason: 'Over $500' } })
    expect(await post('/v1/checks', refund(900))).toMatchObject({ status: 200, body: { effect: 'deny', rule: 4 } })
  })

  test('carries a checkpoint, a chunk at a time', async () => {
    const { uploadId } = (await post('/v1/uploads')).body
    expect((await post('/v1/uploads/chunks', { uploadId, index: 0, data: 'eA==' })).body).toEqual({ bytes: 1 })
    const upload = { uploadId, digest: '0'.repeat(64), bytes: 1, storedBytes: 1 }
    const { actionId } = (await plan(refund(200, { upload }))).body
    expect((await get(`/v1/actions/${actionId}/checkpoint?index=0`)).body).toEqual({ data: 'eA==' })
  })

  test('goes from its request to its eight receipts', async () => {
    const { input } = refund(200)
    const { actionId, approvalId } = (await plan(refund(200, { context: [1] }))).body
    const path = `/v1/actions/${actionId}`
    expect((await get(`${path}?waitMs=20`)).body).toMatchObject({ status: 'pending_approval', input })
    expect(await post(`${path}/resume`)).toMatchObject({ status: 200, body: { status: 'pending_approval' } })
    expectProblem(await post('/v1/executions', { actionId }), 409, 'action_pending')

    const waiting = get(`${path}?waitMs=60000`)
    const vote = (body, token = dana) => post(`${path}/approval`, { decision: 'approved', ...body }, token)
    expectProblem(await vote({}, bot), 403, 'forbidden')
    expectProblem(await vote({}, gate.token('approver', 'lee')), 403, 'forbidden')
    expectProblem(await vote({ decision: 'approve' }), 422, 'invalid_request', 'decision')
    expectProblem(await vote({ approvalId: 'apr_other' }), 409, 'approval_stale')
    expect(await vote({ approvalId, reason: 'fine' })).toMatchObject({ status: 200, body: { status: 'approved' } })
    expect((await waiting).body.status).toBe('approved')
    const late = await vote({ decision: 'denied' }, gate.token('approver', 'omar'))
    expectProblem(late, 409, 'already_decided', 'dana')
    expect(late.body.by).toBe('dana')

    const { capability } = (await post(`${path}/resume`)).body
    expectProblem(await post('/v1/executions', { capability: 'nonsense', input }), 409, 'capability_invalid')
    const go = await post('/v1/executions', { capability, input })
    expect(go).toMatchObject({ status: 200, body: { actionId, input, context: [1] } })
    expect(go.headers.get('cache-control')).toBe('no-store')
    expectProblem(await post('/v1/executions', { capability, input }), 409, 'capability_invalid')

    const outcome = { attemptId: go.body.attemptId, status: 'succeeded', reference: 'pay_1' }
    expectProblem(await post(`${path}/outcome`, { ...outcome, attemptId: 'another' }), 409, 'outcome_conflict')
    for (let sent = 0; sent < 2; sent++) expect((await post(`${path}/outcome`, outcome)).status).toBe(200)
    expect(await post(`${path}/cancel`)).toMatchObject({ status: 200, body: { status: 'succeeded' } })
    expect((await get(`${path}/proof`)).body.lines.trimEnd().split('\n')).toHaveLength(8)
    expect((await get(`${path}/receipts`)).body.items.map(({ type }) => type)).toEqual([
      ...['action.planned', 'policy.decision', 'approval.requested', 'approval.resolved'],
      ...['capability.issued', 'capability.consumed', 'execution.started', 'execution.succeeded'],
    ])
  })

  test('is executed again only by the same attempt, on the same input', async () => {
    const { capability } = (await plan(refund(20))).body
    const execute = (amount, attemptId) =>
      post('/v1/executions', { capability, input: refund(amount).input, attemptId })
    expectProblem(await execute(21, 'one'), 409, 'input_changed')
    expect([(await execute(20, 'one')).status, (await execute(20, 'one')).status]).toEqual([200, 200])
    expectProblem(await execute(20, 'two'), 409, 'capability_invalid')
  })

  test('is cancelled, or settled', async () => {
    const waiting = (await plan(refund(200))).body
    const cancelled = await post(`/v1/actions/${waiting.actionId}/cancel`, { reason: 'no' })
    expect(cancelled).toMatchObject({ status: 200, body: { status: 'cancelled' } })

    const { actionId, capability } = (await plan(order(1, { tool: 'orders.brief' }))).body
    await post('/v1/executions', { capability, input: 1 })
    await eventually(async () => (await get(`/v1/actions/${actionId}`)).body.status === 'unknown')
    expect((await post(`/v1/actions/${actionId}/settle`, { status: 'failed' }, operator)).body.status).toBe('failed')
  })

  test('is found again by its Idempotency-Key', async () => {
    const key = randomUUID()
    const headers = { 'idempotency-key': key }
    const { body } = await plan(refund(200), headers)
    expect(await plan(JSON.stringify(refund(200), null, 2), headers)).toMatchObject({ status: 202, body })
    expect((await plan(refund(200, { idempotencyKey: key }))).body).toEqual(body)
    expectProblem(await plan(refund(201), headers), 409, 'idempotency_conflict')
    expectProblem(await plan(refund(200, { idempotencyKey: 'another' }), headers), 422, 'invalid_request', 'differs')
    const others = await post('/v1/actions', refund(200), gate.token('agent', 'other'), headers)
    expect(others.body.actionId).not.toBe(body.actionId)
  })

  test('is listed by page, and an empty parameter is no filter', async () => {
    const user = `O'Neil & 100% 😀 ${randomUUID()}`
    for (const amount of [1, 2, 3]) await plan(refund(amount, { user }))
    const path = `/v1/actions?status=&tool=&user=${encodeURIComponent(user)}&tenant=&resource=&since=&limit=2&cursor=`
    const first = (await get(path)).body
    expect(first.items).toMatchObject([{ user }, { user }])
    expect((await get(path + first.nextCursor)).body).toMatchObject({ items: [{ user }], nextCursor: null })
  })
})

describe('bad input', () => {
  test.each([
    ['cut-off JSON', '{"tool":', 400, 'malformed_json', 'line 1'],
    ['a form', 'tool=orders.read', 400, 'malformed_json', 'line 1'],
    ['a trailing comma', withInput('[1,]'), 400, 'malformed_json', 'line 1'],
    ['NaN', withInput('NaN'), 400, 'malformed_json', 'line 1'],
    ['Latin-1', Buffer.from(withInput('"é"'), 'latin1'), 400, 'malformed_json', 'UTF-8'],
    ['no body', undefined, 422, 'invalid_request', 'tool'],
    ['an array', '[]', 422, 'invalid_request', 'object'],
    ['an unknown field', order(1, { tennant: 'acme' }), 422, 'invalid_request', 'tennant'],
    ['what the schema refuses', refund(-1), 422, 'invalid_input', 'input.amount'],
    ['a duplicate key', withInput('{"a":1,"\\u0061":2}'), 422, 'invalid_input', 'input.a: is a duplicate'],
    ['a duplicate field', withInput('1,"user":"kim"'), 422, 'invalid_input', 'user: is a duplicate'],
    ['1e999', withInput('{"a":1e999}'), 422, 'invalid_input', 'input.a'],
    ['2^53', withInput('[9007199254740992]'), 422, 'invalid_input', 'input[0]'],
    ['2^53 + 1', withInput('[-9007199254740993]'), 422, 'invalid_input', 'input[0]'],
    ['a lone surrogate in the input', withInput('{"a":"\\ud800"}'), 422, 'invalid_input', 'input.a'],
    ['a lone surrogate in a name', order(1, { user: '\ud800' }), 422, 'invalid_request', 'user'],
    ['NUL in a name', order(1, { resource: 'a\0b' }), 422, 'invalid_request', 'resource'],
    ['an input over 256 KB', order('x'.repeat(256 * 1024 - 1)), 413, 'input_too_large', '256 KB'],
    ['a body over 1 MB', order('x'.repeat(1024 * 1024)), 413, 'input_too_large', '1024 KB'],
    ['65 levels', withInput(nested(65)), 422, 'input_too_deep', '64 levels'],
    ['2,000 levels', withInput(nested(2000)), 422, 'input_too_deep', '64 levels'],
    ['400,000 levels', withInput(nested(400_000)), 422, 'input_too_deep', '64 levels'],
    ['400,000 open brackets', '['.repeat(400_000), 422, 'input_too_deep', '64 levels'],
  ])('%s is refused, and leaves no receipt', async (_name, body, status, code, detail) => {
    const before = await get('/v1/receipts/anchor', operator)
    expectProblem(await plan(body), status, code, detail)
    expect((await get('/v1/receipts/anchor', operator)).body).toEqual(before.body)
  })

  test.each([
    ['64 levels', nested(64)],
    ['2^53 - 1', '9007199254740991'],
    ['NUL', '{"a\\u0000":"\\u0000"}'],
    ['the names of built-in properties', '{"__proto__":{"a":1},"constructor":1,"toJSON":2}'],
    ['null', 'null'],
  ])('an input with %s reaches the tool as it was sent', async (_name, json) => {
    const { capability } = (await plan(withInput(json))).body
    const { body } = await post('/v1/executions', `{"capability":"${capability}","input":${json}}`)
    expect(JSON.stringify(body.input)).toBe(json)
  })

  test('NUL in a recorded field or a reason is kept, and a lone surrogate is refused', async () => {
    const user = randomUUID()
    const { actionId } = (await plan(order({ text: 'a\0b' }, { tool: 'orders.note', user }))).body
    const cancel = (reason) => post(`/v1/actions/${actionId}/cancel`, { reason })
    expectProblem(await cancel('\ud800'), 422, 'invalid_request', 'reason')
    await cancel('c\0d')
    const { items } = (await get(`/v1/actions?user=${user}`)).body
    expect(items).toMatchObject([{ recorded: { text: 'a\0b' }, reason: 'c\0d' }])
  })

  test.each([`act_main_${'0'.repeat(24)}`, 'nonsense'])('the id %s is 404 on every route', async (id) => {
    const path = `/v1/actions/${id}`
    const responses = await Promise.all([
      get(path),
      get(`${path}/receipts`),
      post(`${path}/resume`),
      post(`${path}/cancel`),
      post(`${path}/approval`, { decision: 'approved' }, dana),
      post(`${path}/outcome`, { attemptId: 'a', status: 'failed' }),
      post(`${path}/settle`, { status: 'failed' }, operator),
    ])
    for (const response of responses) expectProblem(response, 404, 'not_found', id)
  })

  test.each([
    ['/v1/actions?limit=0', 'limit'],
    ['/v1/actions?limit=ten', 'limit'],
    ['/v1/actions?stauts=denied', 'stauts'],
    ['/v1/actions?status=denied&status=failed', 'status'],
    ['/v1/actions?since=2030-01-01T09:00:00+02:00', '%2B'],
    ['/v1/actions?user=%00', 'user'],
    ['/v1/actions/%ff', 'url'],
    [`/v1/actions?cursor=${cursorOf({ createdAt: '0000-01-01T00:00:00Z', actionId: 'a' })}`, 'cursor'],
    [`/v1/receipts/export?cursor=${cursorOf([['main', 1e6]])}`, 'cursor'],
    [`/v1/receipts/verify?cursor=${cursorOf([['main', 1e6]])}`, 'cursor'],
  ])('GET %s is 422', async (path, detail) => {
    expectProblem(await get(path, operator), 422, 'invalid_request', detail)
  })

  test('a field in the query of a POST is refused, not dropped', async () => {
    expectProblem(await post('/v1/actions?tenant=acme', refund(20)), 422, 'invalid_request', 'body')
  })

  test('what the server itself refuses is a problem too', async () => {
    expectProblem(await get('/v2/actions'), 404, 'not_found', '/openapi.json')
    expectProblem(await get(`/v1/actions?user=${'x'.repeat(20_000)}`), 431, 'invalid_request', 'too long')
    expectProblem(await plan(refund(20), { 'content-type': 'json' }), 422, 'invalid_request', 'Content-Type')
  })

  test("curl's default content type will do", async () => {
    expect((await plan(refund(20), { 'content-type': 'application/x-www-form-urlencoded' })).status).toBe(200)
  })

  test('a missing or wrong token is 401, and a wrong role 403', async () => {
    for (const token of ['', 'nonsense', `${bot}x`, gate.token('agent', 'unlisted')]) {
      const response = await post('/v1/actions', refund(20), token)
      expectProblem(response, 401, 'unauthenticated')
      expect(response.headers.get('www-authenticate')).toBe('Bearer')
    }
    expectProblem(await post('/v1/actions', refund(20), dana), 403, 'forbidden', 'agent')
    for (const token of [bot, gate.token('auditor', 'ann', 'acme')])
      expectProblem(await get('/v1/receipts/export', token), 403, 'forbidden')
  })
})

describe('around an approval', () => {
  test('a standing approval is given, listed, taken as work and revoked', async () => {
    const { actionId } = (await plan(order({}, { tool: 'seat.add' }))).body
    await post(
      `/v1/actions/${actionId}/approval`,
      { decision: 'approved', standing: { forMs: 60_000, maxUses: 2 } },
      dana,
    )
    expect((await get('/v1/actions?standing=true', dana)).body.items).toMatchObject([{ actionId }])
    expect((await post('/v1/work', { tools: ['seat.add'] })).body).toEqual({ actionIds: [actionId] })
    expect((await post(`/v1/actions/${actionId}/revoke`, {}, dana)).body.standing.revokedBy).toBe('dana')
  })

  test("a hosted tool's result is waited for", async () => {
    const { body } = await plan(order({}, { tool: 'orders.count' }))
    expect(body).toMatchObject({ status: 'executing', hosted: true })
    expect((await get(`/v1/actions/${body.actionId}/result?waitMs=30000`)).body).toMatchObject({
      status: 'succeeded',
      result: 3,
    })
  })

  test('an agent gets its own callback secret', async () => {
    expect((await get('/v1/callback-secret', gate.token('agent', 'woken'))).body).toEqual({ secret: CALLBACK_SECRET })
    expectProblem(await get('/v1/callback-secret'), 404, 'not_found')
  })

  test("an operator puts and removes a user's grant", async () => {
    const grant = { connection: 'crm', user: 'sam' }
    expectProblem(await post('/v1/grants', { ...grant, refreshToken: 'refresh-1' }), 403, 'forbidden')
    expect((await post('/v1/grants', { ...grant, refreshToken: 'refresh-1' }, operator)).status).toBe(200)
    expect((await post('/v1/grants/remove', grant, operator)).status).toBe(200)
  })
})

describe('operating', () => {
  test('the probes need no token', async () => {
    expect(await get('/healthz', '')).toMatchObject({ status: 200, body: { status: 'ok' } })
    expect(await eventually(async () => (await get('/readyz', '')).status === 200)).toBe(true)
  })

  test("metrics need an overseer's token, and hold nothing that a caller sent", async () => {
    await get('/v1/actions/a-private-id')
    expectProblem(await get('/metrics', ''), 401, 'unauthenticated')
    const { body } = await get('/metrics', operator)
    expect(body).toContain(
      'holdpoint_http_request_seconds_count{method="GET",route="/v1/actions/:actionId",status="404"}',
    )
    expect(body).not.toContain('a-private-id')
  })

  test('the log is exported, verified and anchored', async () => {
    await plan(refund(900))
    const { lines } = (await get('/v1/receipts/export', operator)).body
    const { seq, hash } = JSON.parse(lines.trimEnd().split('\n').at(-1))
    expect((await get('/v1/receipts/anchor', operator)).body.tips).toMatchObject([{ stream: 'main', seq, hash }])
    expect((await get('/v1/receipts/verify')).body.result).toMatchObject({ ok: true, receipts: seq })
    expect((await get('/v1/receipts/key')).body.publicKey).toContain('BEGIN PUBLIC KEY')
    expect((await get('/v1/dead-letters', operator)).body).toEqual({ items: [], nextCursor: null })
  })

  test('a run is submitted, executed, read and cancelled', async () => {
    const input = { name: 'release', steps: [{ name: 'build', run: 'make' }] }
    const { actionId } = (await plan({ tool: 'holdpoint.run', user: 'sam', input })).body
    const { runId } = (await get(`/v1/actions/${actionId}`)).body
    const { attemptId } = (await post('/v1/executions', { actionId, asRunner: true })).body
    const output = { step: 0, part: 0, text: 'made' }
    const progress = () =>
      post(`/v1/actions/${actionId}/progress`, { attemptId, started: { step: 0, name: 'build' }, output })
    expect((await progress()).body).toEqual({ stop: false })
    expect((await get('/v1/runs')).body.items).toMatchObject([{ runId, status: 'running', step: 'build' }])
    expect((await post(`/v1/runs/${runId}/cancel`, {})).body).toEqual({ runId, cancelled: true })
    expect((await progress()).body).toEqual({ stop: true })
    expect((await get(`/v1/runs/${runId}/output`)).body.items).toEqual([output])
    expect((await get(`/v1/runs/${runId}`)).body.steps).toMatchObject([{ name: 'build', status: 'running' }])
  })

  test('a token is listed and revoked', async () => {
    const token = gate.token('auditor', 'leaver')
    await get('/v1/receipts/key', token)
    const { tokenId } = (await get('/v1/tokens', operator)).body.items.find(({ name }) => name === 'leaver')
    expect((await post('/v1/tokens/revoke', { tokenId }, operator)).body.token.revokedBy).toBe('ops')
    expect((await get('/v1/receipts/key', token)).status).toBe(401)
  })

  test('many calls go in one request, and each has its own answer', async () => {
    const calls = [20, -1].map((amount) => ({ id: `call${amount}`, data: refund(amount) }))
    const lines = (await post('/v1/calls/check', calls)).body.trimEnd().split('\n').sort()
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([
      { id: 'call-1', error: { code: 'invalid_input' } },
      { id: 'call20', data: { effect: 'allow' } },
    ])
  })

  test('the tests above have held every documented operation to the document', () => {
    const operations = Object.values(contract.document.paths).flatMap((methods) => Object.values(methods))
    expect([...contract.succeeded].sort()).toEqual(operations.map(({ operationId }) => operationId).sort())
  })
})
