import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals'
import { APPROVED, notes, park, PATIENT, statusOf, turn, typesOf, WIRING } from '../promises/helpers.js'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'

const hook = `async onApprovalRequest(request) {
  const { fails, hangs, answer } = knobs()
  jot(request)
  if (fails) throw new Error('The mail server is down')
  return hangs ? never() : answer
}`

let gate, bot, dana
beforeAll(async () => {
  gate = await TestGate.start(refundConfig(hook, WIRING))
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
})
afterEach(() => turn(gate, {}))
afterAll(() => gate?.dispose())

const delivery = (actionId, status) =>
  eventually(async () => {
    const action = await bot.getAction(actionId)
    return action.approval.deliveries[0].status === status && action
  })
const waiting = refund(200, { waitMs: 60_000 })

test('the hook can approve inline, and the run that waits goes on', async () => {
  turn(gate, { answer: { decision: 'approved', approver: 'dana' } })
  const { actionId } = await bot.run(waiting, (execution) => execution)
  expect(notes(gate, actionId)).toMatchObject([{ tool: 'refund.issue', user: 'sam', input: waiting.input }])
  expect((await bot.getAction(actionId)).approval.votes).toMatchObject([{ approver: 'dana', via: 'onApprovalRequest' }])
})

test('the hook can deny inline', async () => {
  turn(gate, { answer: { decision: 'denied', approver: 'omar', reason: 'Use staging' } })
  await expect(bot.run(waiting, () => {})).rejects.toMatchObject({
    code: 'approval_denied',
    by: 'omar',
    reason: 'Use staging',
  })
})

test.each([
  [{ decision: 'approved', approver: 'lee' }, 'forbidden'],
  [{ decision: 'approved' }, 'invalid_request'],
  [{ decision: 'yes', approver: 'dana' }, 'invalid_request'],
])('the inline vote %j decides nothing, and shows as a failed delivery', async (answer, code) => {
  turn(gate, { answer })
  const actionId = await park(bot)
  expect(await delivery(actionId, 'failed')).toMatchObject({
    status: 'pending_approval',
    approval: { votes: [], deliveries: [{ code }] },
  })
  await bot.cancelAction(actionId)
})

test('a hook that fails decides nothing, and is tried again until it works, unless the action has ended', async () => {
  turn(gate, { fails: true })
  const cancelled = await park(bot)
  await delivery(cancelled, 'failed')
  await bot.cancelAction(cancelled)
  const actionId = await park(bot)
  expect(await delivery(actionId, 'failed')).toMatchObject({
    status: 'pending_approval',
    approval: { deliveries: [{ code: 'hook_failed' }] },
  })
  const callsForCancelled = notes(gate, cancelled).length

  turn(gate, {})
  const { status } = await delivery(actionId, 'sent')
  expect(status).toBe('pending_approval')
  const failures = (await typesOf(bot, actionId)).filter((type) => type === 'delivery.failed')
  expect(notes(gate, actionId)).toHaveLength(failures.length + 1)
  expect(notes(gate, cancelled)).toHaveLength(callsForCancelled)
})

test('an answer that arrives while the hook is still running counts', async () => {
  turn(gate, { hangs: true })
  const actionId = await park(bot)
  await eventually(() => notes(gate, actionId).length > 0)
  await dana.resolveActionApproval(actionId, APPROVED)
  expect(await bot.continueAction(actionId, ({ input }) => input.amount)).toBe(200)
})

test('a restart repeats the deliveries that were cut off or had failed, and no other', async () => {
  const delivered = await park(bot)
  await delivery(delivered, 'sent')
  turn(gate, { hangs: true })
  const cutOff = await park(bot)
  await eventually(() => notes(gate, cutOff).length > 0)
  turn(gate, { fails: true })
  const failed = await park(bot)
  await delivery(failed, 'failed')

  await gate.kill()
  turn(gate, { answer: { decision: 'approved', approver: 'dana' } })
  await gate.start()
  for (const actionId of [cutOff, failed]) expect((await bot.waitForDecision(actionId)).status).toBe('approved')
  expect(await statusOf(bot, delivered)).toBe('pending_approval')
  expect(notes(gate, delivered)).toHaveLength(1)
  expect((await typesOf(bot, delivered)).at(-1)).toBe('delivery.sent')
})
