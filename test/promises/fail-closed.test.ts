import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals'
import { ActionExpiredError } from '#holdpoint'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { APPROVED, park, parkApproved, PATIENT, statusOf, times, turn, typesOf, WIRING } from './helpers.js'

const config = configSource(
  `{
  agents: { bot: {} },
  approvers: { dana: {} },
  policy: { rules: [deny('*', { when: () => behave(knobs().rule, false) }), allow('read'), ask('write')] },
  authorizer: () => behave(knobs().authorizer, true),
  policyTimeoutMs: 300,
}`,
  `${WIRING}
const behave = (how, usually) => ({
  throws() { throw new Error('broken') },
  rejects: () => Promise.reject(new Error('broken')),
  hangs: never,
  'gives nothing': () => undefined,
  'gives a string': () => 'true',
  refuses: () => false,
})[how ?? 'works']?.() ?? (how ? undefined : usually)`,
)
const FAULTS = ['throws', 'rejects', 'hangs', 'gives nothing', 'gives a string']
const read = { tool: 'read', input: {}, user: 'sam' }
const write = { ...read, tool: 'write' }
const tool = jest.fn(() => 'ran')

let postgres, gate, bot, dana
beforeAll(async () => {
  postgres = await startRealPostgres()
  gate = await TestGate.start(config, { DATABASE_URL: postgres.url })
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
})
afterEach(() => (tool.mockClear(), turn(gate, {})))
afterAll(async () => {
  await gate?.dispose()
  await postgres?.stop()
})

async function expectRefusal(running, error) {
  await expect(running).rejects.toMatchObject(error)
  expect(tool).not.toHaveBeenCalled()
}

test.each(FAULTS)('a predicate or an authorizer that %s denies at planning', async (fault) => {
  for (const [part, code] of Object.entries({ rule: 'policy_failed', authorizer: 'authorizer_failed' })) {
    turn(gate, { [part]: fault })
    await expectRefusal(bot.run(read, tool), { code: 'policy_denied' })
    expect(await bot.prepareAction(write)).toMatchObject({ status: 'denied', code })
  }
})

test.each(FAULTS)('a predicate that %s at use stops the attempt, and keeps the approval', async (fault) => {
  const actionId = await parkApproved(bot, dana, write)
  turn(gate, { rule: fault })
  await expectRefusal(bot.continueAction(actionId, tool), { code: 'policy_failed' })
  expect((await typesOf(bot, actionId)).at(-1)).toBe('execution.denied')
  turn(gate, {})
  expect(await bot.continueAction(actionId, tool)).toBe('ran')
})

test.each([...FAULTS, 'refuses'])('an authorizer that %s at use ends the action unstarted', async (fault) => {
  const actionId = await parkApproved(bot, dana, write)
  turn(gate, { authorizer: fault })
  const error = fault === 'refuses' ? { code: 'policy_denied', by: 'authorizer' } : { actionStatus: 'failed' }
  await expectRefusal(bot.continueAction(actionId, tool), error)
  turn(gate, {})
  await expectRefusal(bot.continueAction(actionId, tool), error)
  expect(await typesOf(bot, actionId)).not.toContain('execution.started')
})

test('a tool that no rule names is denied', async () => {
  await expectRefusal(bot.run({ ...read, tool: 'erase' }, tool), { code: 'policy_denied' })
})

test('expiry is not denial, and an approval that comes after it revives nothing', async () => {
  const actionId = await park(bot, { ...write, expiresInMs: 100 })
  expect((await bot.waitForDecision(actionId)).status).toBe('expired')
  await expect(dana.resolveActionApproval(actionId, APPROVED)).rejects.toMatchObject({ actionStatus: 'expired' })
  await expect(bot.continueAction(actionId, tool)).rejects.toBeInstanceOf(ActionExpiredError)
})

test('with the gate down, a guarded tool fails and does not run', async () => {
  const links = ['nats', 'http'].map((link) => gate.connect('agent', 'bot', { link, timeoutMs: 2000 }))
  const guarded = (await Promise.all(links)).map((agent) => agent.guard({ read: tool }, { user: 'sam' }))
  await gate.kill()
  try {
    await Promise.all(guarded.map((tools) => expectRefusal(tools.read({}), { code: 'unavailable' })))
  } finally {
    await gate.start()
  }
})

test('with PostgreSQL down, an action that the ledger cannot look up is neither run nor planned anew', async () => {
  const spent = { ...read, idempotencyKey: 'spent' }
  await bot.run(spent, () => {})
  const approved = await parkApproved(bot, dana, write)
  // After this the two are in the read model alone.
  await bot.listActions()
  await gate.restart()
  const hasty = await gate.connect('agent', 'bot', { timeoutMs: 2000 })

  await postgres.pause()
  const calls = [hasty.run(spent, tool), hasty.continueAction(approved, tool), hasty.listActions()]
  await Promise.all(calls.map((call) => expectRefusal(call, { code: 'unavailable' })))
  expect((await gate.http('GET', '/readyz')).status).toBe(503)

  await postgres.resume()
  await expectRefusal(bot.run(spent, tool), { actionStatus: 'succeeded' })
  expect(await bot.continueAction(approved, tool)).toBe('ran')
})

test('what is decided while PostgreSQL is down reaches it afterwards', async () => {
  const ids = await Promise.all(times(5, () => park(bot, write)))
  await postgres.pause()
  await Promise.all(ids.map((actionId) => bot.cancelAction(actionId)))
  await eventually(() => gate.output.includes('The read model is waiting'))
  expect(await statusOf(bot, ids[0])).toBe('cancelled')

  await postgres.resume()
  const { items } = await bot.listActions({ status: 'cancelled' })
  expect(items.map(({ actionId }) => actionId).toSorted()).toEqual(ids.toSorted())
})
