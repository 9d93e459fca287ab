import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals'
import {
  ActionEndedError,
  ActionExpiredError,
  ActionPendingError,
  ApprovalDeniedError,
  CapabilityInvalidError,
  connect,
  HoldpointError,
  InputChangedError,
  PolicyDeniedError,
} from '#holdpoint'
import { Tokens } from '#keys'
import { eventually, refund, TestGate } from '../support/gate.js'
import { CONFIG, nested, order } from './config.js'

const LINKS = ['nats', 'http']
const UNKNOWN_ID = `act_main_${'0'.repeat(24)}`

let gate
beforeAll(async () => void (gate = await TestGate.start(CONFIG)))
afterAll(() => gate?.dispose())

async function refusal(promise, code, type = HoldpointError) {
  const error = await promise.then(
    (value) => ({ resolved: value }),
    (error) => error,
  )
  expect(error).toMatchObject({ code, name: type.name })
  expect(error).toBeInstanceOf(type)
  expect(error).toBeInstanceOf(HoldpointError)
  return error
}

describe.each(LINKS)('over %s', (link) => {
  const as = (role, name, tenant?) => gate.connect(role, name, { link, tenant })
  const urlOf = () => (link === 'nats' ? gate.natsUrl : gate.url)
  const never = jest.fn()
  let bot, dana, operator

  beforeAll(async () => {
    ;[bot, dana, operator] = await Promise.all([as('agent', 'bot'), as('approver', 'dana'), as('operator', 'ops')])
  })
  afterAll(() => expect(never).not.toHaveBeenCalled())

  const pending = async (more = {}) => (await bot.prepareAction(refund(200, more))).actionId
  const approved = async (more = {}) => {
    const actionId = await pending(more)
    await dana.resolveActionApproval(actionId, { decision: 'approved' })
    return actionId
  }
  const firstOf = (user) => eventually(async () => (await bot.listActions({ user })).items[0])

  describe('run', () => {
    test('runs an allowed tool, gives its result and records its reference', async () => {
      const execution = await bot.run(refund(20, { tenant: 'acme', resource: 'order:1' }), (running) => {
        running.setReference('pay_1')
        return running
      })
      expect(execution).toMatchObject(refund(20, { tenant: 'acme', resource: 'order:1' }))
      expect(await bot.getAction(execution.actionId)).toMatchObject({ status: 'succeeded', reference: 'pay_1' })
    })

    test("gives the tool its schema's output, and a Date as its ISO string", async () => {
      const inputOf = (request) => bot.run(request, ({ input }) => input)
      expect(await inputOf(order({ count: '3' }, { tool: 'orders.ship' }))).toEqual({ count: 3, speed: 'slow' })
      expect(await inputOf(order({ at: new Date(0), gone: undefined }))).toEqual({ at: '1970-01-01T00:00:00.000Z' })
    })

    test.each([new RangeError('card declined'), 'a string', undefined])('rethrows %p unchanged', async (thrown) => {
      let actionId
      const running = bot.run(refund(20), (execution) => {
        actionId = execution.actionId
        throw thrown
      })
      await expect(running).rejects.toBe(thrown)
      expect((await bot.receipts({ actionId })).items.at(-1).type).toBe('execution.failed')
    })

    test('says who denied, and why', async () => {
      const byRule = await refusal(bot.run(refund(900), never), 'policy_denied', PolicyDeniedError)
      expect(byRule).toMatchObject({ by: 'policy', reason: 'Over $500', actionStatus: 'denied' })
      await refusal(bot.run(order({}, { tool: 'unheard.of' }), never), 'policy_denied', PolicyDeniedError)
    })

    test('with one key: pending, then run once, then ended; another request conflicts', async () => {
      const request = refund(200, { idempotencyKey: randomUUID() })
      const { actionId, approvalId } = await refusal(bot.run(request, never), 'action_pending', ActionPendingError)
      await dana.resolveActionApproval(actionId, { decision: 'approved', approvalId })
      expect(await bot.run(request, (execution) => execution.actionId)).toBe(actionId)
      const ended = await refusal(bot.run(request, never), 'action_ended', ActionEndedError)
      expect(ended).toMatchObject({ actionId, actionStatus: 'succeeded' })
      await refusal(bot.run({ ...request, user: 'kim' }, never), 'idempotency_conflict')
    })

    test('waitMs waits for an approval', async () => {
      const user = randomUUID()
      const running = bot.run(refund(200, { user, waitMs: 600_000 }), ({ input }) => input.amount)
      await dana.resolveActionApproval((await firstOf(user)).actionId, { decision: 'approved' })
      expect(await running).toBe(200)
    })

    test('waitMs ends with a denial, an expiry or its own time', async () => {
      const user = randomUUID()
      const denial = refusal(
        bot.run(refund(200, { user, waitMs: 60_000 }), never),
        'approval_denied',
        ApprovalDeniedError,
      )
      await dana.resolveActionApproval((await firstOf(user)).actionId, { decision: 'denied', reason: 'use staging' })
      expect(await denial).toMatchObject({ by: 'dana', reason: 'use staging' })
      const expiring = refund(200, { waitMs: 60_000, expiresInMs: 100 })
      await refusal(bot.run(expiring, never), 'action_expired', ActionExpiredError)
      await refusal(bot.run(refund(200, { waitMs: 50 }), never), 'action_pending', ActionPendingError)
    })

    test('asks nobody when the function is missing', async () => {
      const user = randomUUID()
      await expect(bot.run(refund(200, { user }))).rejects.toThrow('function that runs the tool')
      expect((await bot.listActions({ user })).items).toEqual([])
    })

    test('a refused call spoils none of those sent with it', async () => {
      const requests = Array.from({ length: 60 }, (_, index) => refund(index % 3 === 0 ? -1 : index / 2))
      const results = await Promise.all(
        requests.map((request) => bot.run(request, ({ input }) => input.amount).catch(({ code }) => code)),
      )
      expect(results).toEqual(requests.map(({ input: { amount } }) => (amount < 0 ? 'invalid_input' : amount)))
    })
  })

  describe('guard', () => {
    test('gates each function under its name, with options for one call', async () => {
      const tools = bot.guard(
        { 'refund.issue': (_input, execution) => execution, 'orders.list': () => 'all' },
        { user: 'sam', tenant: 'acme' },
      )
      expect(await tools['orders.list']()).toBe('all')
      const options = {
        user: 'kim',
        tenant: undefined,
        toolCallId: 'call_1',
        abortSignal: new AbortController().signal,
      }
      expect(await tools['refund.issue'](refund(5).input, options)).toMatchObject({ user: 'kim', tenant: 'acme' })
      await refusal(tools['refund.issue'](refund(200).input), 'action_pending', ActionPendingError)
    })

    test('refuses a mistyped option, and a tool that is not a function', async () => {
      const tools = bot.guard({ 'orders.list': never }, { user: 'sam', tennant: 'acme' })
      expect((await refusal(tools['orders.list'](), 'invalid_request')).message).toContain('tennant')
      expect(() => bot.guard({ 'orders.list': undefined }, { user: 'sam' })).toThrow('function that runs the tool')
    })
  })

  describe('step by step', () => {
    test('a capability is voided by the next, bound to its input and spent once', async () => {
      const actionId = await approved()
      const { input } = refund(200)
      const first = await bot.resumeAction(actionId)
      const { capability, status, action } = await bot.resumeAction(actionId)
      expect([status, action.status]).toEqual(['ready', 'capability_issued'])
      for (const stale of [first.capability, `${capability}x`, 'nonsense', undefined])
        await refusal(bot.executeCapability(stale, input, never), 'capability_invalid', CapabilityInvalidError)
      await refusal(bot.executeCapability(capability, refund(201).input, never), 'input_changed', InputChangedError)
      expect(await bot.executeCapability(capability, input, (execution) => execution.input)).toEqual(input)
      await refusal(bot.executeCapability(capability, input, never), 'capability_invalid', CapabilityInvalidError)
      expect(await bot.resumeAction(actionId)).toEqual({ status: 'succeeded', actionId })
    })

    test('continueAction hands over the reviewed input and the context, which only the agent sees', async () => {
      const context = { thread: 7 }
      const actionId = await approved({ context })
      expect(await dana.getAction(actionId)).not.toHaveProperty('context')
      expect(await bot.getAction(actionId)).toMatchObject({ context })
      expect(await bot.continueAction(actionId, (running) => running)).toMatchObject({ ...refund(200), context })
      expect((await bot.receipts({ actionId })).items).toHaveLength(8)
    })

    test('without a review copy the input must be supplied again', async () => {
      const actionId = await approved({ tool: 'wire.send' })
      await refusal(bot.continueAction(actionId, never), 'input_required')
      const { input } = refund(200)
      expect(await bot.continueAction(actionId, (running) => running.input, { input })).toEqual(input)
    })

    test('waitForDecision gives the action as it stands, or once it is cancelled', async () => {
      const actionId = await pending()
      expect((await bot.waitForDecision(actionId, { timeoutMs: 20 })).status).toBe('pending_approval')
      const waiting = bot.waitForDecision(actionId)
      expect((await bot.cancelAction(actionId, { reason: 'not needed' })).status).toBe('cancelled')
      expect(await waiting).toMatchObject({ status: 'cancelled', by: 'bot', reason: 'not needed' })
      await refusal(bot.continueAction(actionId, never), 'action_ended', ActionEndedError)
      await refusal(bot.waitForDecision(actionId, { timeoutMs: NaN }), 'invalid_request')
    })

    test('an operator settles an unknown action', async () => {
      await bot.run(order({}, { tool: 'orders.brief' }), async ({ actionId }) => {
        await eventually(async () => (await bot.getAction(actionId)).status === 'unknown')
        await refusal(bot.settleAction(actionId, { status: 'succeeded' }), 'forbidden')
        const settled = await operator.settleAction(actionId, { status: 'succeeded', reason: 'checked' })
        expect(settled).toMatchObject({ status: 'succeeded', by: 'ops', reason: 'checked' })
      })
    })

    test('check records nothing', async () => {
      const user = randomUUID()
      expect(await bot.check(refund(200, { user }))).toMatchObject({ effect: 'ask', rule: 3, approvers: ['finance'] })
      expect((await bot.listActions({ user })).items).toEqual([])
    })

    test('verifyDurableReceipts checks the whole log', async () => {
      const { actionId } = await bot.prepareAction(refund(900))
      const { seq } = (await bot.receipts({ actionId })).items.at(-1)
      const { ok, receipts } = await bot.verifyDurableReceipts()
      expect(ok).toBe(true)
      expect(receipts).toBeGreaterThanOrEqual(seq)
    })
  })

  describe('reading', () => {
    test('lists newest first, by page and by filter', async () => {
      const user = randomUUID()
      const plans = [refund(900), refund(200, { tenant: 'acme' }), order(1, { resource: 'r' }), refund(1), refund(2)]
      const ids = []
      for (const plan of plans) ids.push((await bot.prepareAction({ ...plan, user })).actionId)
      const idsOf = async (filter) => (await bot.listActions({ user, ...filter })).items.map((item) => item.actionId)

      const paged = []
      let page
      do {
        page = await bot.listActions({ user, limit: 2, cursor: page?.nextCursor })
        paged.push(...page.items)
      } while (page.nextCursor !== null)
      expect(paged.map(({ actionId }) => actionId).sort()).toEqual(ids.toSorted())
      const times = paged.map(({ createdAt }) => createdAt)
      expect(times).toEqual(times.toSorted().reverse())

      expect(await idsOf({ status: 'denied' })).toEqual([ids[0]])
      expect(await idsOf({ tenant: 'acme' })).toEqual([ids[1]])
      expect(await idsOf({ tool: 'orders.read' })).toEqual([ids[2]])
      expect(await idsOf({ resource: 'r' })).toEqual([ids[2]])
      expect(await idsOf({ since: times.at(-1) })).toHaveLength(5)
      expect(await idsOf({ since: '2999-01-01' })).toEqual([])
      for (const filter of [{ status: 'open' }, { limit: 501 }, { cursor: 'x' }, { since: 'today' }, { usr: 'sam' }])
        await refusal(bot.listActions(filter), 'invalid_request')
    })

    test.each([
      ['agent', 'bot', undefined, 'the input'],
      ['agent', 'bot', 'acme', 'the input'],
      ['agent', 'bot', 'globex', 'nothing'],
      ['agent', 'other', undefined, 'nothing'],
      ['approver', 'omar', undefined, 'the input'],
      ['approver', 'lee', undefined, 'nothing'],
      ['auditor', 'ann', undefined, 'no input'],
      ['operator', 'ops', undefined, 'the input'],
      ['operator', 'ops', 'globex', 'nothing'],
      ['relay', 'Zoë’s app v1.2', undefined, 'the input'],
    ])('the %s %s (tenant %s) sees %s', async (role, name, tenant, sight) => {
      const user = randomUUID()
      const actionId = await pending({ user, tenant: 'acme' })
      const viewer = await as(role, name, tenant)
      const { items } = await viewer.listActions({ user })
      if (sight === 'nothing') {
        expect(items).toEqual([])
        await refusal(viewer.getAction(actionId), 'not_found')
        await refusal(viewer.receipts({ actionId }), 'not_found')
        return
      }
      const [input, summary] = sight === 'the input' ? [refund(200).input, 'Refund 200 for A-1'] : []
      expect(items.map((item) => [item.actionId, item.input, item.summary])).toEqual([[actionId, undefined, summary]])
      expect((await viewer.getAction(actionId)).input).toEqual(input)
      expect((await viewer.receipts({ actionId })).items).toHaveLength(3)
    })
  })

  describe('roles', () => {
    test('each may do only its own part', async () => {
      const actionId = await pending()
      const auditor = await as('auditor', 'ann')
      for (const client of [bot, auditor, operator, await as('approver', 'lee')])
        await refusal(client.resolveActionApproval(actionId, { decision: 'approved' }), 'forbidden')
      for (const client of [dana, auditor, operator]) await refusal(client.run(refund(1), never), 'forbidden')
      for (const client of [dana, auditor]) await refusal(client.cancelAction(actionId), 'forbidden')
      await refusal((await as('agent', 'narrow')).run(refund(1, { user: 'kim' }), never), 'forbidden')
      await refusal((await as('agent', 'bot', 'acme')).run(refund(1, { tenant: 'globex' }), never), 'forbidden')
    })

    test('only a relay names the approver, and a late voter hears who decided', async () => {
      const actionId = await pending()
      const relay = await as('relay', 'dashboard')
      const vote = { decision: 'approved', approver: 'omar', via: 'web' }
      await refusal(dana.resolveActionApproval(actionId, vote), 'forbidden')
      await refusal(relay.resolveActionApproval(actionId, { decision: 'approved' }), 'invalid_request')
      const { approval } = await relay.resolveActionApproval(actionId, vote)
      expect(approval.votes).toMatchObject([{ ...vote, relay: 'dashboard' }])
      const late = await refusal(dana.resolveActionApproval(actionId, { decision: 'denied' }), 'already_decided')
      expect(late.by).toBe('omar')
    })
  })

  describe('bad input', () => {
    const cycle: any = {}
    cycle.self = cycle

    test.each([
      ['NaN', order({ a: [NaN] }), 'invalid_input', 'input.a[0]'],
      ['a BigInt', order({ a: 1n }), 'invalid_input', 'input.a'],
      ['a Map', order({ a: new Map() }), 'invalid_input', 'input.a'],
      ['a cycle', order(cycle), 'invalid_input', 'input.self'],
      ['2^53', order({ id: 2 ** 53 }), 'invalid_input', 'input.id'],
      ['what the schema refuses', refund(-1), 'invalid_input', 'input.amount'],
      ['no input', order(undefined), 'invalid_request', 'input'],
      ['no user', order(1, { user: undefined }), 'invalid_request', 'user'],
      ['no request', undefined, 'invalid_request', 'must be an object'],
      ['a long input', order('x'.repeat(256 * 1024)), 'input_too_large', '256 KB'],
      ['a long input in bytes', order('€'.repeat(90_000)), 'input_too_large', '256 KB'],
      ['a long input once escaped', order('\0'.repeat(200_000)), 'input_too_large', 'KB'],
      ['a long context', order(1, { context: 'x'.repeat(65 * 1024) }), 'input_too_large', '64 KB'],
      ['65 levels', order(JSON.parse(nested(65))), 'input_too_deep', '64 levels'],
    ])('%s is refused', async (_name, request, code, place) => {
      expect((await refusal(bot.run(request, never), code)).message).toContain(place)
    })

    test('an input at each limit is reviewed and runs', async () => {
      for (const input of ['x'.repeat(256 * 1024 - 2), JSON.parse(nested(64))]) {
        const actionId = await approved({ tool: 'wire.big', input })
        expect((await dana.getAction(actionId)).input).toEqual(input)
        expect(await bot.continueAction(actionId, (running) => running.input)).toEqual(input)
      }
    })

    test.each([UNKNOWN_ID, 'nonsense', '../receipts/key', '', undefined])(
      'the id %p is not found',
      async (actionId) => {
        await refusal(bot.getAction(actionId), 'not_found')
        await refusal(bot.waitForDecision(actionId), 'not_found')
        await refusal(bot.resumeAction(actionId), 'not_found')
        await refusal(bot.continueAction(actionId, never), 'not_found')
        await refusal(bot.cancelAction(actionId), 'not_found')
        await refusal(bot.receipts({ actionId }), 'not_found')
        await refusal(dana.resolveActionApproval(actionId, { decision: 'approved' }), 'not_found')
      },
    )

    test('connect refuses a wrong token or address', async () => {
      const url = urlOf()
      const foreign = new Tokens('another gate').issue({ role: 'agent', name: 'bot' })
      for (const token of [foreign, gate.token('agent', 'unlisted'), 'hunter2', ''])
        await refusal(connect({ url, token }), 'unauthenticated')
      const token = gate.token('agent', 'bot')
      await refusal(connect({ url: new URL(url).host, token }), 'usage')
      await refusal(connect({ url, token, timeoutMs: 0 }), 'usage')
      const withPassword = await refusal(connect({ url: url.replace('//', '//bot:hunter2@'), token }), 'usage')
      expect(withPassword.message).not.toContain('hunter2')
    })

    test('closing ends a wait, and later calls', async () => {
      const client = await as('agent', 'bot')
      const waiting = refusal(client.waitForDecision(await pending()), 'unavailable')
      await client.close()
      await waiting
      await refusal(client.run(refund(1), never), 'unavailable')
    })
  })
})

test('while the gate is down no guarded tool runs, and afterwards the same connections work', async () => {
  const tool = jest.fn(() => 'ran')
  const sides = []
  for (const link of LINKS) {
    const hasty = await gate.connect('agent', 'bot', { link, timeoutMs: 2000 })
    const patient = await gate.connect('agent', 'bot', { link })
    const { actionId } = await patient.prepareAction(refund(200))
    const guarded = hasty.guard({ 'orders.read': tool }, { user: 'outage' })['orders.read']
    sides.push({ hasty, patient, guarded, actionId, decision: patient.waitForDecision(actionId) })
  }

  await gate.kill()
  await Promise.all(sides.map(({ guarded }) => refusal(guarded(), 'unavailable')))
  for (const link of LINKS) await refusal(gate.connect('agent', 'bot', { link }), 'unavailable')

  await gate.start()
  const dana = await gate.connect('approver', 'dana')
  for (const { hasty, patient, actionId, decision } of sides) {
    await dana.resolveActionApproval(actionId, { decision: 'approved' })
    expect((await decision).status).toBe('approved')
    expect(await patient.continueAction(actionId, ({ input }) => input.amount)).toBe(200)
    expect((await eventually(() => hasty.listActions({ user: 'outage' }))).items).toEqual([])
  }
  expect(tool).not.toHaveBeenCalled()
  expect(await eventually(sides[0].guarded)).toBe('ran')
})
