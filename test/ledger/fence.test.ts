import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { logStream } from '#topology'
import { logOf, parkApproved, PATIENT, times, typesOf } from '../promises/helpers.js'
import { eventually, refund } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'

let gate, bot, dana, leader, standby
beforeAll(async () => {
  gate = await SeparateGate.start()
  leader = gate.services['action-ledger']
  standby = await gate.startService('action-ledger')
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
})
afterAll(() => gate?.dispose())

/**
 * The first calls of `work` go to the frozen leader, and their repeats to the ledger that takes over. When the old one
 * wakes, it finds those calls waiting and still believes that it leads.
 */
async function whileLeaderIsFrozen(work) {
  leader.kill('SIGSTOP')
  const result = await work()
  const log = await logOf(gate)
  let said = ''
  leader.stderr.on('data', (text) => (said += text))
  leader.kill('SIGCONT')
  await eventually(() => said.includes('starts again from the log'))
  expect(await logOf(gate)).toEqual(log)
  ;[leader, standby] = [standby, leader]
  return result
}

test('a leader that was frozen with an empty log cannot write a second first commit', async () => {
  await whileLeaderIsFrozen(() => bot.prepareAction(refund(20)))
  expect(await bot.verifyDurableReceipts()).toMatchObject({ ok: true, receipts: 3 })
})

test('the server refuses an append that expects any other last sequence, 0 included', async () => {
  const jetStream = await gate.jetStream()
  const { name, subjects } = logStream('main')
  for (const expected of [0, 2])
    await expect(jetStream.append(subjects[0], 'stale', expected)).rejects.toThrow('wrong last sequence')
  expect(await jetStream.lastSequence(name)).toBe(1)
})

test('a leader that wakes after the other has spent an approval cannot spend it again', async () => {
  const actionId = await parkApproved(bot, dana)
  const tool = jest.fn()
  await whileLeaderIsFrozen(() => Promise.allSettled(times(5, () => bot.continueAction(actionId, tool))))
  expect(tool).toHaveBeenCalledTimes(1)
  expect((await typesOf(bot, actionId)).filter((type) => type === 'execution.started')).toHaveLength(1)
})

test('the one that was fenced out takes over when the other dies', async () => {
  const actionId = await parkApproved(bot, dana)
  await gate.kill(leader)
  expect(await bot.continueAction(actionId, ({ input }) => input.amount)).toBe(200)
  expect(standby.exitCode).toBeNull()
  expect((await bot.verifyDurableReceipts()).ok).toBe(true)
})
