import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { notes, PATIENT, times, WIRING } from '../promises/helpers.js'
import { configSource, eventually } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'
import { becomes, call } from './helpers.js'

const config = configSource(
  `{
  agents: { bot: {} },
  tools: {
    charge: {
      concurrency: 1,
      executionTtlMs: 3000,
      execute: ({ actionId }) => (jot({ actionId }), process.env.IS_REPLICA ? 'charged' : never()),
    },
  },
  policy: { rules: [allow('charge')] },
}`,
  WIRING,
)

let gate
beforeAll(async () => void (gate = await SeparateGate.start(config)))
afterAll(() => gate?.dispose())

test('when an executor alone dies, another runs what it had queued, and not what it had started', async () => {
  const bot = await gate.connect('agent', 'bot', PATIENT)
  const plan = async () => (await bot.prepareAction(call('charge'))).actionId
  const started = await plan()
  await eventually(() => notes(gate, started).length)
  // More than the ledger hands over at once.
  const queued = await Promise.all(times(130, plan))
  await gate.restartService('capability-executor', { IS_REPLICA: '1' })

  for (const actionId of queued) await becomes(bot, actionId, { status: 'succeeded' })
  await becomes(bot, started, { status: 'unknown' })
  expect([started, ...queued].map((actionId) => notes(gate, actionId).length)).toEqual(times(131, () => 1))
})
