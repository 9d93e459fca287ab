import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { sql } from '../support/separate.js'
import { APPROVED, exportOf, park, parkApproved, PATIENT, times } from './helpers.js'

const agents = `agents: { bot: {}, other: { stream: 'second' } }`
const spent = refund(20, { idempotencyKey: 'spent' })

/** Leaves actions in every kind of state, on two streams. */
async function populate(gate) {
  const [bot, other] = [await gate.connect('agent', 'bot', PATIENT), await gate.connect('agent', 'other', PATIENT)]
  const dana = await gate.connect('approver', 'dana', PATIENT)
  await bot.run(spent, ({ setReference }) => setReference('re_1'))
  await Promise.all(times(100, (index) => (index % 2 ? bot : other).run(refund(20), () => {})))
  await bot.run(refund(20), () => Promise.reject(new Error('declined'))).catch(() => {})
  await bot.prepareAction(refund(900, { tenant: 'acme', resource: 'order/é😀' }))
  await bot.prepareAction(refund(20, { context: { turn: 1 } }))
  await bot.cancelAction(await park(bot), { reason: 'changed my mind' })
  await dana.resolveActionApproval(await park(other), { decision: 'denied', reason: 'no' })
  await bot.waitForDecision(await park(bot, refund(200, { expiresInMs: 1 })))
  await parkApproved(other, dana)
  return { bot, dana, pending: await park(bot) }
}

async function expectStillSpent(bot) {
  const tool = jest.fn()
  await expect(bot.run(spent, tool)).rejects.toMatchObject({ actionStatus: 'succeeded' })
  expect(tool).not.toHaveBeenCalled()
}

describe('with the embedded database', () => {
  let gate
  beforeAll(async () => void (gate = await TestGate.start(refundConfig(agents))))
  afterAll(() => gate?.dispose())

  test('its folder is deleted and everything comes back, without asking today’s policy', async () => {
    const { bot, dana, pending } = await populate(gate)
    const everything = async () => (await gate.connect('operator', 'ops')).listActions({ limit: 500 })
    const [before, log] = [await everything(), await exportOf(gate)]
    expect(before.items).toHaveLength(109)

    await gate.kill()
    rmSync(join(gate.data, 'postgres'), { recursive: true })
    gate.output = ''
    await gate.start(refundConfig(`${agents}, policy: { rules: [ask('*')] }`))
    await eventually(() => gate.output.match(/Rebuilding the read model from the log: 100%/g)?.length === 2)
    expect(await everything()).toEqual(before)
    expect(await exportOf(gate)).toBe(log)

    await expectStillSpent(bot)
    await dana.resolveActionApproval(pending, APPROVED)
    expect(await bot.continueAction(pending, ({ input }) => input.amount)).toBe(200)
  })
})

describe('with a real PostgreSQL, under a running gate', () => {
  let postgres, gate, bot, before
  const rows = async () => ({
    actions: await sql(postgres.url, 'SELECT * FROM holdpoint_actions ORDER BY id'),
    positions: await sql(postgres.url, 'SELECT * FROM holdpoint_positions ORDER BY stream'),
    open: await sql(postgres.url, 'SELECT * FROM open_approvals'),
  })
  beforeAll(async () => {
    postgres = await startRealPostgres()
    gate = await TestGate.start(refundConfig(agents), { DATABASE_URL: postgres.url })
    ;({ bot } = await populate(gate))
    await bot.listActions()
    before = await rows()
  })
  afterAll(async () => {
    await gate?.dispose()
    await postgres?.stop()
  })

  test('its tables are dropped, and the same rows come back with no command sent', async () => {
    gate.output = ''
    await sql(postgres.url, 'DROP TABLE holdpoint_positions, holdpoint_actions, holdpoint_migrations CASCADE')
    await eventually(async () => (expect(await rows()).toEqual(before), true))
    await eventually(() => gate.output.includes('Rebuilding the read model from the log: 100%'))
    await expectStillSpent(bot)
  })

  test.each([
    'DROP TABLE holdpoint_actions CASCADE',
    'TRUNCATE holdpoint_actions',
    `DELETE FROM holdpoint_actions WHERE status = 'succeeded'`,
  ])('after %s, the very next list is whole', async (statement) => {
    await sql(postgres.url, statement)
    expect((await (await gate.connect('operator', 'ops', PATIENT)).listActions({ limit: 500 })).items).toHaveLength(109)
    expect(await rows()).toEqual(before)
    await expectStillSpent(bot)
  })
})
