import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { ActionPendingError } from '#holdpoint'
import { refund, TestGate } from '../support/gate.js'
import { APPROVED, EIGHT_RECEIPTS, park, PATIENT, statusOf, typesOf } from './helpers.js'

let gate
beforeAll(async () => void (gate = await TestGate.start()))
afterAll(() => gate?.dispose())

test('an action is asked for, approved and run by three strangers, with the whole gate killed between each', async () => {
  const tool = jest.fn(({ input, context }) => ({ input, context }))
  const first = await gate.connect('agent', 'bot')
  const pending = await first.run(refund(200, { context: { turn: 7 } }), tool).catch((error) => error)
  expect(pending).toBeInstanceOf(ActionPendingError)
  const { actionId } = pending
  await first.close()

  await gate.restart()
  const dana = await gate.connect('approver', 'dana', { link: 'http' })
  expect((await dana.listActions({ status: 'pending_approval' })).items).toMatchObject([{ actionId }])
  expect(await dana.getAction(actionId)).toMatchObject({ input: { orderId: 'A-1', amount: 200 } })
  await dana.resolveActionApproval(actionId, APPROVED)

  await gate.restart()
  const second = await gate.connect('agent', 'bot', { link: 'http' })
  expect(await second.continueAction(actionId, tool)).toEqual({ input: refund(200).input, context: { turn: 7 } })
  expect(tool).toHaveBeenCalledTimes(1)
  expect(await typesOf(second, actionId)).toEqual(EIGHT_RECEIPTS)
})

test('those who do choose to wait, and a capability already issued, outlast the gate', async () => {
  const agents = await Promise.all(['nats', 'http'].map((link) => gate.connect('agent', 'bot', { link, ...PATIENT })))
  const [bot] = agents
  const actionId = await park(bot)
  const ready = await bot.prepareAction(refund(20))
  const waits = agents.map((agent) => agent.waitForDecision(actionId))
  expect(await statusOf(bot, actionId)).toBe('pending_approval')

  await gate.restart()
  await (await gate.connect('approver', 'omar')).resolveActionApproval(actionId, APPROVED)
  expect(await Promise.all(waits)).toMatchObject([{ status: 'approved' }, { status: 'approved' }])
  expect(await bot.executeCapability(ready.capability, refund(20).input, ({ input }) => input.amount)).toBe(20)
})
