import { cpSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals'
import { MAY_HAVE_RUN } from '#lifecycle'
import { Database } from '#read-model'
import { Losses } from '#service'
import { park, parkApproved, PATIENT } from '../promises/helpers.js'
import { eventually, refund, refundConfig } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'

const LEDGER = 'action-ledger'
const tool = jest.fn()

let gate, bot, dana
beforeAll(async () => {
  gate = await SeparateGate.start()
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
})
afterAll(() => gate?.dispose())

/** A list is answered only once the read model has caught up. */
const projected = () => bot.listActions()
const stopLedger = () => gate.signal(gate.services[LEDGER], 'SIGTERM')
const rowOf = async (actionId) => (await gate.sql('SELECT * FROM holdpoint_actions WHERE id = $1', [actionId]))[0]

async function withLedgerStopped(change) {
  await projected()
  await stopLedger()
  await change()
  await gate.startService(LEDGER)
}

test('the open_approvals view holds exactly the approvals that are open', async () => {
  const open = await bot.prepareAction(refund(200, { tenant: 'acme', resource: 'order/1' }))
  await parkApproved(bot, dana)
  await bot.cancelAction(await park(bot))
  await dana.resolveActionApproval(await park(bot), { decision: 'denied' })
  await park(bot, refund(200, { expiresInMs: 1 }))
  await Promise.all([20, 900].map((amount) => bot.prepareAction(refund(amount))))
  await projected()
  expect(await gate.sql('SELECT * FROM open_approvals')).toEqual([
    {
      action_id: open.actionId,
      approval_id: open.approvalId,
      agent: 'bot',
      tool: 'refund.issue',
      requester: 'sam',
      tenant: 'acme',
      resource: 'order/1',
      reason: 'Over $50',
      approvers: ['finance'],
      requested_at: new Date((await bot.getAction(open.actionId)).createdAt),
      expires_at: new Date(open.expiresAt),
    },
  ])
})

test.each([
  ['edited', `status = 'approved', state = replace(state, 'pending_approval', 'approved')`],
  [
    'copied from an approved action',
    `(state, mac) = (SELECT state, mac FROM holdpoint_actions WHERE status = 'approved' LIMIT 1)`,
  ],
])('a row that is %s forges no approval, and is rebuilt', async (_how, change) => {
  await parkApproved(bot, dana)
  const actionId = await park(bot)
  await projected()
  const genuine = await rowOf(actionId)
  await withLedgerStopped(() => gate.sql(`UPDATE holdpoint_actions SET ${change} WHERE id = $1`, [actionId]))
  expect(await rowOf(actionId)).not.toEqual(genuine)

  await expect(bot.continueAction(actionId, tool)).rejects.toMatchObject({ code: 'action_pending' })
  expect(tool).not.toHaveBeenCalled()
  expect(await rowOf(actionId)).toEqual(genuine)
  await eventually(() => gate.output.includes(`changed from outside (the row of ${actionId})`))
})

const BACK_UP = `DROP TABLE IF EXISTS old_actions, old_positions;
  CREATE TABLE old_actions AS TABLE holdpoint_actions; CREATE TABLE old_positions AS TABLE holdpoint_positions`
const RESTORE = `TRUNCATE holdpoint_positions, holdpoint_actions;
  INSERT INTO holdpoint_actions TABLE old_actions; INSERT INTO holdpoint_positions TABLE old_positions`

test.each([
  ['stopped', () => withLedgerStopped(() => gate.sql(RESTORE))],
  ['running', () => withLedgerStopped(() => {}).then(() => gate.sql(RESTORE))],
])('a backup that is restored while the ledger is %s does not bring back a spent approval', async (_state, restore) => {
  const spent = await parkApproved(bot, dana)
  await projected()
  await gate.sql(BACK_UP)
  await bot.continueAction(spent, () => {})
  const newer = await park(bot)

  await restore()
  await expect(bot.continueAction(spent, tool)).rejects.toMatchObject({ actionStatus: 'succeeded' })
  expect(tool).not.toHaveBeenCalled()
  expect([(await rowOf(spent)).status, (await rowOf(newer)).status]).toEqual(['succeeded', 'pending_approval'])
})

test('a ledger that stalls inside a transaction does not keep the next one from writing', async () => {
  const database = await Database.connect(gate.postgres.url, 1)
  let wake
  const stalled = database.transaction(async (query) => {
    await query('SELECT FROM holdpoint_positions FOR UPDATE')
    await new Promise((resolve) => (wake = resolve))
  })
  await eventually(() => wake)
  const actionId = await park(bot)
  await projected()
  expect((await rowOf(actionId)).status).toBe('pending_approval')
  wake()
  await expect(stalled).rejects.toMatchObject({ code: 'unavailable' })
  await database.stop()
})

describe('a log that has lost its end halts the ledger', () => {
  const folder = (name) => join(gate.data, name)
  const swapStore = async (change) => {
    await gate.signal(gate.nats, 'SIGTERM')
    change(folder('jetstream'))
    await gate.startNats()
  }
  const putBack = (name) => (store) => (rmSync(store, { recursive: true }), renameSync(folder(name), store))
  const raiseAlarm = async (losses, missing) =>
    losses.record({ isAccepted: false, missing, after: (await losses.latest())?.epoch })
  const accept = () => gate.cli(['recovery', 'accept'], { env: { NATS_URL: gate.natsUrl } })
  const dropTables = () => gate.sql('DROP TABLE holdpoint_actions, holdpoint_positions CASCADE')

  test.each([
    ['accepts the loss', accept],
    ['deletes the read model', dropTables],
  ])('at the read model; if the operator %s, an approval that was spent is void', async (_remedy, remedy) => {
    const spent = await parkApproved(bot, dana)
    await swapStore((store) => cpSync(store, folder('old'), { recursive: true }))
    await bot.continueAction(spent, () => {})
    await projected()

    gate.output = ''
    await swapStore(putBack('old'))
    await eventually(() => gate.services[LEDGER].exitCode === 1 && gate.output.includes('log_behind'))
    expect((await rowOf(spent)).status).toBe('succeeded')

    await remedy()
    await gate.startService(LEDGER)
    await expect(bot.continueAction(spent, tool)).rejects.toMatchObject({ code: 'action_pending' })
    expect(tool).not.toHaveBeenCalled()
    expect((await bot.getAction(spent)).policy.reason).toBe(`${MAY_HAVE_RUN} Over $50`)
  })

  test('but if the log turns out to hold the missing receipt, approvals stay good', async () => {
    const approved = await parkApproved(bot, dana)
    const { stream, seq, hash } = (await bot.receipts({ actionId: approved })).items.at(-1)
    await withLedgerStopped(async () => {
      await raiseAlarm(await Losses.open(await gate.jetStream()), { stream, seq, hash })
    })
    expect(await bot.continueAction(approved, () => 'ran')).toBe('ran')
  })

  test('unless that false alarm took the place of a real loss', async () => {
    const approved = await parkApproved(bot, dana)
    const { stream, seq, hash } = (await bot.receipts({ actionId: approved })).items.at(-1)
    await withLedgerStopped(async () => {
      const losses = await Losses.open(await gate.jetStream())
      await losses.record({ isAccepted: true })
      await raiseAlarm(losses, { stream, seq, hash })
    })
    await expect(bot.continueAction(approved, tool)).rejects.toMatchObject({ code: 'action_pending' })
  })

  test('at the anchor file, when the read model is gone too; and not again once the loss is accepted', async () => {
    const spent = await parkApproved(bot, dana)
    await swapStore((store) => cpSync(store, folder('old'), { recursive: true }))
    await bot.continueAction(spent, () => {})
    const { body } = await gate.http('GET', '/v1/receipts/anchor', { token: gate.token('auditor', 'audit') })
    writeFileSync(join(gate.folder, 'anchors.jsonl'), JSON.stringify(body))
    // Only the ledger is started again, so the gateway adds no anchor of its own.
    gate.configure(refundConfig(`anchors: { file: 'anchors.jsonl' }`))
    await stopLedger()
    await Promise.all([swapStore(putBack('old')), dropTables()])
    await expect(gate.startService(LEDGER)).rejects.toThrow('The anchor file has seen receipt')

    await accept()
    await gate.startService(LEDGER)
    // This begins a new term, which reads the anchors again.
    await dropTables()
    await projected()
    await expect(bot.continueAction(spent, tool)).rejects.toMatchObject({ code: 'action_pending' })
  })
})
