import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { logOf, parkApproved, PATIENT, statusOf, times, typesOf } from './helpers.js'

let gate, bot, workers, dana
beforeAll(async () => {
  // With an authorizer, consuming and starting are two commits, and a race or a crash can fall between them.
  gate = await TestGate.start(refundConfig('authorizer: async () => true, policyTimeoutMs: 60_000'))
  const links = ['nats', 'http', 'nats', 'http']
  workers = await Promise.all(links.map((link) => gate.connect('agent', 'bot', { link, ...PATIENT })))
  bot = workers[0]
  dana = await gate.connect('approver', 'dana', PATIENT)
})
afterAll(() => gate?.dispose())

const post = (path, body) => gate.http('POST', path, { token: gate.token('agent', 'bot'), body })

test('of forty executions that race for one action, one runs', async () => {
  const actionId = await parkApproved(bot, dana)
  const { capability } = await bot.resumeAction(actionId)
  const tool = jest.fn(() => 'ran')
  const racers = times(40, (index) =>
    index < 20
      ? workers[index % 4].executeCapability(capability, refund(200).input, tool)
      : workers[index % 4].continueAction(actionId, tool),
  )
  const results = await Promise.all(racers.map((racer) => racer.catch((error) => error.code)))
  expect(tool).toHaveBeenCalledTimes(1)
  expect(new Set(results)).toEqual(new Set(['ran', 'capability_invalid', 'action_ended']))
  expect((await typesOf(bot, actionId)).filter((type) => type === 'capability.consumed')).toHaveLength(1)
})

test('of twenty runs that race under one idempotency key, one runs', async () => {
  const tool = jest.fn()
  await Promise.allSettled(times(20, (index) => workers[index % 4].run(refund(20, { idempotencyKey: 'race' }), tool)))
  expect(tool).toHaveBeenCalledTimes(1)
})

test('a newer capability voids the one before', async () => {
  const actionId = await parkApproved(bot, dana)
  const [older, newer] = [await bot.resumeAction(actionId), await bot.resumeAction(actionId)]
  const tool = jest.fn()
  await expect(bot.executeCapability(older.capability, undefined, tool)).rejects.toMatchObject({
    code: 'capability_invalid',
  })
  await bot.executeCapability(newer.capability, undefined, tool)
  expect(tool).toHaveBeenCalledTimes(1)
})

test('with the gate killed in the thick of many races, each action runs exactly once', async () => {
  const ids = await Promise.all(times(120, () => parkApproved(bot, dana)))
  const runs = []
  let restarted
  const tool = ({ actionId }) => {
    if (runs.push(actionId) === 30) restarted = gate.restart()
  }
  const race = (actionId) => Promise.allSettled(workers.map((worker) => worker.continueAction(actionId, tool)))
  const queue = [...ids]
  await Promise.all(
    times(20, async () => {
      while (queue.length > 0) await race(queue.pop())
    }),
  )
  await restarted
  expect(runs.toSorted()).toEqual(ids.toSorted())
  const log = await logOf(gate)
  for (const type of ['execution.started', 'execution.succeeded']) {
    const logged = log.filter((receipt) => receipt.type === type && ids.includes(receipt.actionId))
    expect(logged.map(({ actionId }) => actionId).toSorted()).toEqual(ids.toSorted())
  }
})

test('after a restart only the attempt that heard "go" hears it again, and only until it has reported', async () => {
  const actionId = await parkApproved(bot, dana)
  const { capability } = await bot.resumeAction(actionId)
  const [mine, theirs] = [crypto.randomUUID(), crypto.randomUUID()]
  const execute = async (attemptId) => (await post('/v1/executions', { capability, attemptId })).status
  const report = async (attemptId) =>
    (await post(`/v1/actions/${actionId}/outcome`, { attemptId, status: 'succeeded' })).status
  expect(await execute(mine)).toBe(200)

  await gate.restart()
  await eventually(async () => (await statusOf(bot, actionId)) === 'executing')
  expect([await execute(theirs), await execute(mine)]).toEqual([409, 200])
  expect([await report(theirs), await report(mine), await report(mine)]).toEqual([409, 200, 200])
  expect(await execute(mine)).toBe(409)
  expect((await typesOf(bot, actionId)).slice(5)).toEqual([
    'capability.consumed',
    'authorization.checked',
    'execution.started',
    'execution.succeeded',
  ])
})
