import { createHash } from 'node:crypto'
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals'
import { InputChangedError } from '#holdpoint'
import { configSource, TestGate } from '../support/gate.js'
import { APPROVED, park, parkApproved, statusOf } from './helpers.js'

const config = configSource(`{
  agents: { bot: {} },
  approvers: { dana: {} },
  tools: { 'pay.secretly': { reviewCopy: false } },
  policy: { rules: [
    allow('pay.small'),
    ask('pay.meddled', { when: ({ input }) => ((input.to = 'the rule'), true) }),
    ask('pay*'),
  ] },
}`)
const input = { to: 'alice', amount: 200 }
const pay = (tool = 'pay') => ({ tool, input, user: 'sam' })
const sha256 = (text) => createHash('sha256').update(text).digest('hex')
const echo = (execution) => execution.input

let gate
beforeAll(async () => void (gate = await TestGate.start(config)))
afterAll(() => gate?.dispose())

describe.each(['nats', 'http'])('over %s', (link) => {
  let bot, dana
  beforeAll(async () => {
    bot = await gate.connect('agent', 'bot', { link })
    dana = await gate.connect('approver', 'dana', { link })
  })

  test('a changed input is refused with a deny receipt, and the capability stays good for the right one', async () => {
    const actionId = await park(bot, pay())
    expect(await dana.getAction(actionId)).toMatchObject({ input, inputHash: sha256('{"amount":200,"to":"alice"}') })
    await dana.resolveActionApproval(actionId, APPROVED)
    const { capability } = await bot.resumeAction(actionId)

    const tool = jest.fn(echo)
    const changes = [{ ...input, amount: 2000 }, { ...input, amount: '200' }, { ...input, cc: 'eve' }, {}, null]
    for (const changed of changes)
      await expect(bot.executeCapability(capability, changed, tool)).rejects.toBeInstanceOf(InputChangedError)
    await expect(bot.continueAction(actionId, tool, { input: changes[0] })).rejects.toBeInstanceOf(InputChangedError)
    expect(tool).not.toHaveBeenCalled()

    const denials = (await bot.receipts({ actionId })).items.filter(({ type }) => type === 'execution.denied')
    expect(denials).toHaveLength(changes.length + 1)
    expect(denials[0].data).toMatchObject({
      effect: 'deny',
      code: 'input_changed',
      presentedHash: sha256('{"amount":2000,"to":"alice"}'),
    })
    expect(await bot.executeCapability(capability, { amount: 200, to: 'alice' }, tool)).toEqual(input)
  })

  test('an input that policy allowed is bound too', async () => {
    const { capability } = await bot.prepareAction(pay('pay.small'))
    await expect(bot.executeCapability(capability, { ...input, to: 'eve' }, echo)).rejects.toThrow(InputChangedError)
  })

  test('a capability cannot be pointed at another action', async () => {
    const { capability, actionId } = await bot.prepareAction(pay('pay.small'))
    const other = await parkApproved(bot, dana, pay())
    await bot.resumeAction(other)
    await expect(bot.executeCapability(capability.replace(actionId, other), input, echo)).rejects.toMatchObject({
      code: 'capability_invalid',
    })
    expect(await statusOf(bot, other)).toBe('capability_issued')
  })

  test('a rule that changes its argument changes neither what is shown nor what runs', async () => {
    const actionId = await parkApproved(bot, dana, pay('pay.meddled'))
    expect((await dana.getAction(actionId)).input).toEqual(input)
    expect(await bot.continueAction(actionId, echo)).toEqual(input)
  })

  test('without a review copy, the hash alone binds the input', async () => {
    const actionId = await parkApproved(bot, dana, pay('pay.secretly'))
    expect((await dana.getAction(actionId)).input).toBeUndefined()
    await expect(bot.continueAction(actionId, echo)).rejects.toMatchObject({ code: 'input_required' })
    await expect(bot.continueAction(actionId, echo, { input: {} })).rejects.toThrow(InputChangedError)
    expect(await bot.continueAction(actionId, echo, { input })).toEqual(input)
  })
})
