import { createHash } from 'node:crypto'
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { ApprovalDeniedError, PolicyDeniedError } from '#holdpoint'
import { APPROVED, notes, park, parkApproved, PATIENT, statusOf, typesOf, WIRING } from '../promises/helpers.js'
import { configSource, eventually, refund, TestGate } from '../support/gate.js'

const RULES = `
  allow('loose', { when: ({ input }) => input.amount <= 50 }),
  allow('stuck', { when: never }),
  allow('charge'),
  ask('deploy', { when: ({ input }) => input.env === 'prod' && input.replicas === 500 }),
  ask('refund.issue', { approvers: ['dana'] }),
  ask('mail.*')`

function config(rules = RULES) {
  const body = `{
    agents: { bot: {} },
    approvers: { dana: {}, omar: {} },
    tools: {
      'refund.issue': { input: z.object({ orderId: z.string(), amount: z.number() }) },
      deploy: { input: z.object({ env: z.string().default('prod'), replicas: z.coerce.number() }) },
      charge: { executionTtlMs: 100 },
    },
    policy: { rules: [${rules}] },
    policyTimeoutMs: 300,
    onApprovalRequest: jot,
  }`
  return configSource(body, WIRING)
}

let gate, bot, dana, ops
beforeAll(async () => {
  gate = await TestGate.start(config())
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
  ops = await gate.connect('operator', 'ops', PATIENT)
})
afterAll(() => gate?.dispose())

const call = (tool, input = {}) => ({ tool, input, user: 'sam' })
const echo = ({ input }) => input
const carded = (actionId) => eventually(async () => (await typesOf(bot, actionId)).includes('delivery.sent'))

test('of two refunds asked in one turn, the approved one runs once and the denied one never', async () => {
  const issue = jest.fn()
  const tools = bot.guard({ 'refund.issue': issue }, { user: 'sam' })
  const inputs = [
    { orderId: 'A', amount: 10 },
    { orderId: 'B', amount: 900 },
  ]
  const [a, b] = await Promise.all(inputs.map((input) => tools['refund.issue'](input).catch((error) => error.actionId)))
  await dana.resolveActionApproval(b, { decision: 'denied', reason: 'Too much' })
  expect(await statusOf(bot, a)).toBe('pending_approval')
  await dana.resolveActionApproval(a, APPROVED)

  const results = await Promise.allSettled(
    [b, a, b, a].map((id) => bot.continueAction(id, ({ input }) => issue(input))),
  )
  expect(issue.mock.calls).toEqual([[inputs[0]]])
  expect(results[0].reason).toBeInstanceOf(ApprovalDeniedError)
  expect(results[0].reason).toMatchObject({ by: 'dana', reason: 'Too much' })
})

test('one idempotency key is one request, one card and one execution; a new key starts afresh', async () => {
  const request = refund(200, { idempotencyKey: 'turn-1' })
  const tool = jest.fn()
  const actionId = await park(bot, request)
  await carded(actionId)
  await expect(bot.run(request, tool)).rejects.toMatchObject({ code: 'action_pending', actionId })
  await dana.resolveActionApproval(actionId, APPROVED)
  expect(await park(bot, { ...request, idempotencyKey: 'turn-2' })).not.toBe(actionId)
  await expect(bot.run(refund(201, { idempotencyKey: 'turn-1' }), tool)).rejects.toMatchObject({
    code: 'idempotency_conflict',
  })

  await bot.run(request, tool)
  await expect(bot.run(request, tool)).rejects.toMatchObject({ actionId, actionStatus: 'succeeded' })
  expect(tool).toHaveBeenCalledTimes(1)
  expect(notes(gate, actionId)).toHaveLength(1)
  expect((await typesOf(bot, actionId)).filter((type) => type === 'approval.requested')).toHaveLength(1)
})

test.each([[null], [[]], [{ orderId: 'A' }]])('the input %j allows nothing and pages nobody', async (input) => {
  const tool = jest.fn()
  const asked = async () => (await ops.listActions({ tool: 'refund.issue' })).items.length
  const before = await asked()
  const error = await bot.run(call('refund.issue', input), tool).catch((error) => error)
  expect(error).toMatchObject({ code: 'invalid_input', issues: [{ path: input?.orderId ? 'input.amount' : 'input' }] })
  expect(await asked()).toBe(before)

  for (const name of ['loose', 'stuck'])
    await expect(bot.run(call(name, input), tool)).rejects.toThrow(PolicyDeniedError)
  expect(tool).not.toHaveBeenCalled()
})

test('policy, card, hash and tool all get the normalised input, also when the original is supplied after a restart', async () => {
  const original = { replicas: '500' }
  const normal = { env: 'prod', replicas: 500 }
  const inputHash = createHash('sha256').update(JSON.stringify(normal)).digest('hex')
  const supplied = [original, normal, undefined]
  const ids = await Promise.all(supplied.map(() => park(bot, call('deploy', original))))
  for (const actionId of ids) {
    await carded(actionId)
    expect(notes(gate, actionId)).toMatchObject([{ input: normal, inputHash }])
    await dana.resolveActionApproval(actionId, APPROVED)
  }

  await gate.restart()
  const another = await gate.connect('agent', 'bot', { link: 'http' })
  await expect(another.continueAction(ids[0], echo, { input: { replicas: '0500' } })).rejects.toMatchObject({
    code: 'input_changed',
  })
  for (const [index, input] of supplied.entries())
    expect(await another.continueAction(ids[index], echo, { input })).toEqual(normal)
})

test('cancelling a pending action ends it at once, for those who wait and those who would vote', async () => {
  const actionId = await park(bot)
  const waiting = bot.waitForDecision(actionId)
  await ops.cancelAction(actionId, { reason: 'Wrong order' })
  expect(await waiting).toMatchObject({ status: 'cancelled', by: 'ops', reason: 'Wrong order' })
  await expect(dana.resolveActionApproval(actionId, APPROVED)).rejects.toMatchObject({
    code: 'already_decided',
    by: 'ops',
  })
  expect((await dana.getAction(actionId)).input).toBeUndefined()
  const { items } = await dana.listActions({ status: 'pending_approval' })
  expect(items.map((action) => action.actionId)).not.toContain(actionId)
})

test('cancelling between approval and execution voids the capability', async () => {
  const actionId = await parkApproved(bot, dana)
  const { capability } = await bot.resumeAction(actionId)
  expect((await bot.cancelAction(actionId)).status).toBe('cancelled')
  await expect(bot.executeCapability(capability, undefined, echo)).rejects.toMatchObject({ code: 'capability_invalid' })
  await expect(bot.continueAction(actionId, echo)).rejects.toMatchObject({ actionStatus: 'cancelled' })
  expect(await bot.resumeAction(actionId)).not.toHaveProperty('capability')
})

/** A worker hears "go" and is not heard from again. */
async function abandon(idempotencyKey) {
  const request = { ...call('charge'), idempotencyKey }
  const { actionId, capability } = await bot.prepareAction(request)
  const token = gate.token('agent', 'bot')
  const { attemptId } = (await gate.http('POST', '/v1/executions', { token, body: { capability, input: {} } })).body
  await eventually(async () => (await statusOf(bot, actionId)) === 'unknown')

  const charge = jest.fn()
  await expect(bot.run(request, charge)).rejects.toMatchObject({ actionStatus: 'unknown' })
  await expect(bot.executeCapability(capability, {}, charge)).rejects.toMatchObject({ code: 'capability_invalid' })
  expect(charge).not.toHaveBeenCalled()
  const again = await gate.http('POST', '/v1/executions', { token, body: { capability, input: {}, attemptId } })
  expect(again.status).toBe(409)
  const body = { attemptId, status: 'succeeded', reference: 'ch_1' }
  return { actionId, report: () => gate.http('POST', `/v1/actions/${actionId}/outcome`, { token, body }) }
}

test('a worker that dies before it reports leaves the action unknown, and its late report is accepted', async () => {
  const { actionId, report } = await abandon('late')
  expect((await report()).status).toBe(200)
  expect(await bot.getAction(actionId)).toMatchObject({ status: 'succeeded', reference: 'ch_1' })
})

test('an operator, and no agent, can settle an unknown action', async () => {
  const { actionId, report } = await abandon('settled')
  const outcome = { status: 'failed', reason: 'The bank has no such charge' }
  await expect(bot.settleAction(actionId, outcome)).rejects.toMatchObject({ code: 'forbidden' })
  expect(await ops.settleAction(actionId, outcome)).toMatchObject({ ...outcome, by: 'ops' })
  expect((await report()).body.code).toBe('outcome_conflict')
})

test('a new rule that denies an approved action stops it, and no other change does', async () => {
  const [stopped, spared, unnamed] = await Promise.all(
    [refund(400), refund(200), call('mail.send')].map((request) => parkApproved(bot, dana, request)),
  )
  const { capability } = await bot.resumeAction(stopped)
  const pending = await park(bot)
  await gate.restart(
    config(`deny('refund.issue', { when: ({ input }) => input.amount > 300, reason: 'Frozen' }),
            ask('refund.issue', { approvers: ['omar'] })`),
  )

  const tool = jest.fn()
  await expect(bot.executeCapability(capability, undefined, tool)).rejects.toMatchObject({
    code: 'policy_denied',
    reason: 'Frozen',
  })
  expect(tool).not.toHaveBeenCalled()
  expect((await typesOf(bot, stopped)).at(-1)).toBe('action.denied')

  // The terms were pinned when it was requested.
  const omar = await gate.connect('approver', 'omar')
  await expect(omar.resolveActionApproval(pending, APPROVED)).rejects.toMatchObject({ code: 'forbidden' })
  await dana.resolveActionApproval(pending, APPROVED)
  for (const actionId of [spared, unnamed, pending]) await bot.continueAction(actionId, tool)
  expect(tool).toHaveBeenCalledTimes(3)
})
