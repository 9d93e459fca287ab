import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import {
  APPROVED,
  exportOf,
  notes,
  park,
  parkApproved,
  PATIENT,
  statusOf,
  times,
  turn,
  typesOf,
  WIRING,
} from '../promises/helpers.js'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { becomes, call, recorder, refusalOf } from './helpers.js'

const marker = (name) => `marker-${name}-${crypto.randomUUID()}`
// As long as a real JWT, so that cutting an error short would cut it too.
const secrets = { token: marker('token') + 'x'.repeat(900), input: marker('input'), result: marker('result') }

const config = (url, isLater = false) =>
  configSource(
    `{
  agents: { bot: {}, other: {}, ${isLater ? '' : 'retired: {}'} },
  approvers: { dana: {} },
  connections: { bank: () => process.env.BANK_TOKEN },
  tools: {
    pay: { connection: 'bank', execute: httpTool({ url: '${url}/pay/{status}' }) },
    repay: { idempotent: true, execute: httpTool({ url: '${url}/pay/{status}' }) },
    moved: { connection: 'bank', ${isLater ? 'execute: ran' : ''} },
    quick: { execute: ran },
    asked: { execute: ran },
    held: { concurrency: 2, execute: hold },
    single: { concurrency: 1, execute: hold },
    slow: { timeoutMs: 100, executionTtlMs: 60_000, execute: hold },
    doomed: { executionTtlMs: 3000, execute: (go) => (ran(go), go.input.dies ? void process.kill(process.pid, 'SIGKILL') : never()) },
    odd: { execute: ({ input }) => oddities[input.kind]() },
  },
  policy: {
    rules: [
      deny('asked', { when: ({ user }) => user === 'stalled' && stalls('rule') }),
      ask('*', { when: ({ tool, input }) => tool === 'asked' || input.ask === true }),
      allow('*'),
    ],
  },
  authorizer: ({ user }) => (user === 'checked' && stalls('authorizer')) || user !== knobs().revoked,
  policyTimeoutMs: 60_000,
}`,
    `import { httpTool } from 'holdpoint'
${WIRING}
const ran = ({ actionId, input }) => (jot({ actionId }), input)
const stalls = (step) => knobs().stall === true && (jot({ actionId: step }), never())
const hold = async (go) => {
  ran(go)
  while (knobs().hold) await new Promise((resolve) => setTimeout(resolve, 20))
  return 'done'
}
const oddities = {
  bigint: () => 1n,
  cycle: () => { const a = []; a.push(a); return a },
  huge: () => 'x'.repeat(300_000),
  bare: () => { throw Object.create(null) },
  numbered: () => { throw { message: 42 } },
  nothing: () => { throw undefined },
}`,
  )

let gate, bank, bot, dana, ops
beforeAll(async () => {
  bank = await recorder(({ path, headers }) => [
    Number(path.split('/')[2]),
    JSON.stringify({ receipt: secrets.result, echo: headers.authorization }),
  ])
  gate = await TestGate.start(config(bank.url), { BANK_TOKEN: secrets.token, HOLDPOINT_LOG_LEVEL: 'trace' })
  const overHttp = { link: 'http', ...PATIENT }
  bot = await gate.connect('agent', 'bot', overHttp)
  dana = await gate.connect('approver', 'dana', overHttp)
  ops = await gate.connect('operator', 'ops', overHttp)
})
afterAll(() => (bank.close(), gate?.dispose()))

const plan = async (...request) => (await bot.prepareAction(call(...request))).actionId
const runs = (actionId) => notes(gate, actionId).length
const sentFor = (actionId) => bank.requests.filter(({ headers }) => headers['idempotency-key'] === actionId)

test('an approved tool runs without its agent, which alone fetches the result, and never the token', async () => {
  const input = { status: 200, ask: true, card: secrets.input }
  const actionId = await park(bot, call('pay', input))
  expect(await refusalOf(bot.waitForResult(actionId, { timeoutMs: 0 }))).toMatchObject({ code: 'action_pending' })
  await dana.resolveActionApproval(actionId, APPROVED)
  await becomes(ops, actionId, { status: 'succeeded', hosted: true })
  expect(sentFor(actionId)).toMatchObject([{ headers: { authorization: `Bearer ${secrets.token}` } }])
  expect(JSON.parse(sentFor(actionId)[0].body)).toEqual(input)

  const later = await gate.connect('agent', 'bot')
  expect(await later.waitForResult(actionId)).toEqual({
    status: 200,
    body: { receipt: secrets.result, echo: 'Bearer ***' },
  })
  const fetchAs = async (...who) =>
    (await gate.http('GET', `/v1/actions/${actionId}/result`, { token: gate.token(...who) })).status
  expect([await fetchAs('agent', 'other'), await fetchAs('agent', 'bot', 'acme')]).toEqual([404, 404])
  for (const role of ['approver', 'operator', 'auditor', 'relay']) expect(await fetchAs(role, 'dana')).toBe(403)
  expect(JSON.stringify(await ops.getAction(actionId))).not.toContain(secrets.result)
})

test.each([
  ['pay', 503, 1, 'failed'],
  ['pay', 500, 1, 'unknown'],
  ['repay', 503, 3, 'failed'],
  ['repay', 500, 3, 'unknown'],
  ['repay', 400, 1, 'failed'],
])('%s, answered %i, is sent %i times under one key and is %s', async (tool, status, tries, actionStatus) => {
  const error = await refusalOf(bot.runHosted(call(tool, { status, card: secrets.input })))
  expect(error).toMatchObject({ actionStatus, message: expect.stringContaining(`answered ${status}`) })
  expect(error.message).not.toContain('marker-token')
  expect(sentFor(error.actionId)).toHaveLength(tries)
})

test('tools past the bound wait with no capability spent, out of the reach of their agent, and hold up no other', async () => {
  turn(gate, { hold: true })
  const ids = await Promise.all(times(5, () => plan('held')))
  await eventually(() => ids.filter(runs).length === 2)
  expect(await bot.run(call('quick', { n: 1 }), () => 'run by the agent')).toEqual({ n: 1 })
  const waiting = ids.filter((id) => !runs(id))
  expect(waiting).toHaveLength(3)

  const [actionId, cancelled] = waiting
  expect(await bot.resumeAction(actionId)).not.toHaveProperty('capability')
  const token = gate.token('agent', 'bot')
  expect((await gate.http('POST', '/v1/executions', { token, body: { actionId } })).body.code).toBe('hosted')
  expect((await gate.http('POST', '/v1/work', { token, body: { tools: ['held'] } })).body).toEqual({ actionIds: [] })
  expect(await refusalOf(bot.waitForResult(actionId, { timeoutMs: 0 }))).toMatchObject({ code: 'action_pending' })
  expect(await typesOf(bot, actionId)).toEqual(['action.planned', 'policy.decision'])
  await bot.cancelAction(cancelled)

  turn(gate, {})
  for (const id of ids) if (id !== cancelled) expect(await bot.waitForResult(id)).toBe('done')
  expect(ids.map(runs)).toEqual(ids.map((id) => Number(id !== cancelled)))
})

test("an agent cannot borrow a hosted tool's connection", async () => {
  expect(await refusalOf(plan('mine', {}, { connection: 'bank' }))).toMatchObject({ code: 'forbidden' })
})

test('runHosted records no run of a tool that is not hosted', async () => {
  const { code, actionId } = await refusalOf(bot.runHosted(call('mine')))
  expect([code, await statusOf(bot, actionId)]).toEqual(['usage', 'cancelled'])
})

test('a tool that runs out of time is unknown, and a late success still counts', async () => {
  turn(gate, { hold: true })
  const actionId = await plan('slow')
  await becomes(bot, actionId, { status: 'unknown', reason: 'The tool gave no answer in 100 ms' })
  turn(gate, {})
  await becomes(bot, actionId, { status: 'succeeded' })
  expect([await bot.waitForResult(actionId), runs(actionId)]).toEqual(['done', 1])
})

test.each([
  ...['bigint', 'cycle', 'huge'].map((kind) => [kind, 'succeeded', /its result was too large, was not JSON/]),
  ...['bare', 'numbered', 'nothing'].map((kind) => [kind, 'failed', /gave no message/]),
])('nonsense from a tool (%s) is recorded as %s', async (kind, actionStatus, message) => {
  const error = await refusalOf(bot.runHosted(call('odd', { kind })))
  expect(error).toMatchObject({ actionStatus, message: expect.stringMatching(message) })
})

test('a permission that is revoked during the wait stops the tool', async () => {
  const actionId = await park(bot, call('asked'))
  turn(gate, { revoked: 'sam' })
  await dana.resolveActionApproval(actionId, APPROVED)
  await becomes(bot, actionId, { status: 'denied', by: 'authorizer' })
  turn(gate, {})
  expect(runs(actionId)).toBe(0)
})

describe('the gate is killed with an action at each step, and comes back reconfigured', () => {
  const ids = {}
  beforeAll(async () => {
    ids.retired = await park(await gate.connect('agent', 'retired', { link: 'http' }), call('asked'))
    ids.moved = await parkApproved(bot, dana, call('moved', { ask: true }))
    ids.unconsumed = await park(bot, call('asked', {}, { user: 'stalled' }))
    ids.unstarted = await park(bot, call('doomed', { ask: true }, { user: 'checked' }))
    turn(gate, { stall: true, hold: true })
    for (const id of [ids.unconsumed, ids.unstarted]) await dana.resolveActionApproval(id, APPROVED)
    const first = await plan('single')
    ids.running = await plan('doomed')
    await eventually(() => [first, ids.running, 'rule', 'authorizer'].every(runs))
    ids.queued = await plan('single')
    ids.unreported = await park(bot, call('doomed', { ask: true, dies: true }))
    const vote = dana.resolveActionApproval(ids.unreported, APPROVED)
    await eventually(() => gate.process.signalCode)
    turn(gate, {})
    await gate.start(config(bank.url, true))
    await vote
  })

  test.each([
    ['queued', 1, { status: 'succeeded' }],
    ['unconsumed', 1, { status: 'succeeded' }],
    ['unstarted', 0, { status: 'failed', code: 'abandoned' }],
    ['running', 1, { status: 'unknown' }],
    ['unreported', 1, { status: 'unknown' }],
  ])('the one that was %s has run %i times', async (step, count, fields) => {
    await becomes(bot, ids[step], fields)
    expect(runs(ids[step])).toBe(count)
  })

  test('an unknown outcome is listed, and settled by an operator alone', async () => {
    const { unreported } = ids
    const unknown = async () => (await ops.listActions({ status: 'unknown' })).items.map(({ actionId }) => actionId)
    expect(await unknown()).toContain(unreported)
    const outcome = { status: 'succeeded', reason: 'The bank has it' }
    expect(await refusalOf(bot.settleAction(unreported, outcome))).toMatchObject({ code: 'forbidden' })
    expect(await ops.settleAction(unreported, outcome)).toMatchObject({ ...outcome, by: 'ops' })
    expect(await unknown()).not.toContain(unreported)
    expect(runs(unreported)).toBe(1)
  })

  test('nothing runs for an agent that has been taken out', async () => {
    await dana.resolveActionApproval(ids.retired, APPROVED)
    await becomes(ops, ids.retired, { status: 'failed', code: 'forbidden' })
    expect(runs(ids.retired)).toBe(0)
  })

  test('an action from before its tool was hosted gets its agent no token', async () => {
    const error = await refusalOf(bot.continueAction(ids.moved, ({ token }) => token))
    expect(error.message).toMatch(/now hosted/)
  })
})

test('a gate that is told to stop lets a running tool report', async () => {
  turn(gate, { hold: true })
  const actionId = await plan('held')
  await eventually(() => runs(actionId))
  const stopped = gate.signal(gate.process, 'SIGTERM')
  await eventually(() =>
    fetch(`${gate.url}/healthz`).then(
      () => false,
      () => true,
    ),
  )
  turn(gate, {})
  await stopped
  await gate.start()
  expect(await statusOf(bot, actionId)).toBe('succeeded')
})

test('no input, result or token is on disk, in the log or in what the gate printed', async () => {
  const log = await exportOf(gate)
  await gate.signal(gate.process, 'SIGTERM')
  const files = readdirSync(gate.data, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const disk = Buffer.concat(files.map(({ parentPath, name }) => readFileSync(join(parentPath, name))))
  // A tool's name is in the clear, so finding one shows that these are the right places.
  expect([disk.includes('repay'), log.includes('repay'), gate.output.includes('natsUrl')]).toEqual([true, true, true])
  for (const place of [disk, log, gate.output])
    expect(Object.keys(secrets).filter((name) => place.includes(secrets[name].slice(0, 40)))).toEqual([])
})
