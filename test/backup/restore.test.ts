import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { connect } from 'nats'
import { MAY_HAVE_RUN } from '#lifecycle'
import { withSweepersHeld } from '#service'
import { checkpointStream, checkpointSubject, copyStream } from '#topology'
import { APPROVED, exportOf, notes, park, parkApproved, PATIENT, WIRING } from '../promises/helpers.js'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { outcomeOf, serversOf, startServers, withKeysOf } from './helpers.js'

const SECRET = 'an input that only a queue holds'
const STATE = randomBytes(700_000).toString('hex')
const keyed = refund(20, { idempotencyKey: 'after-the-backup' })
const tool = jest.fn()

/** Policy does not answer for `stuck` while the file `stall` exists, so that its event stays in the queue. */
const config = refundConfig(
  `policyTimeoutMs: 60_000,
  authorizer: ({ user }) => (user === 'stuck' && existsSync('stall') ? never() : true),
  tools: { 'orders.ship': { execute: ({ actionId }) => jot({ actionId }) } }`,
  WIRING,
)

let old, gate, file, anchor, log, ids, capability, approvalId

beforeAll(async () => {
  old = await TestGate.start(config)
  ;[file, anchor] = [join(old.folder, 'backup'), join(old.folder, 'anchor.json')]
  const [bot, dana] = [await old.connect('agent', 'bot', PATIENT), await old.connect('approver', 'dana', PATIENT)]
  await bot.run(refund(20, { idempotencyKey: 'before' }), () => {})
  const swept = await park(bot)
  ids = {
    pending: await park(bot, refund(201, { checkpoint: { state: STATE } })),
    approved: await parkApproved(bot, dana),
    allowed: (await bot.prepareAction(refund(20))).actionId,
  }
  ;({ capability } = await bot.resumeAction(ids.approved))
  ;({ approvalId } = await bot.getAction(ids.pending))
  // The sweeper would wait five minutes to leave such a gap among the copies.
  await bot.cancelAction(swept)
  await (await serversOf(old, 'action-ledger')).jetStream.deleteMessage(copyStream('main').name, 1)

  writeFileSync(join(old.folder, 'stall'), '')
  const agent = await connect({
    servers: old.natsUrl,
    user: 'bot',
    pass: old.token('agent', 'bot'),
    inboxPrefix: '_INBOX_bot',
  })
  const data = { tool: 'orders.ship', user: 'stuck', input: { note: SECRET } }
  const event = { specversion: '1.0', type: 'action.planned', source: 'test', id: 'queued', data }
  await agent.jetstream().publish('holdpoint.agent.bot.events.action.planned', JSON.stringify(event))
  await agent.close()

  log = await exportOf(old)
  expect(await outcomeOf(old, ['backup', file])).toMatchObject({ tips: [{ stream: 'main' }] })
  await bot.executeCapability(capability, refund(200).input, () => {})
  await bot.run(keyed, () => {})
  const { body } = await old.http('GET', '/v1/receipts/anchor', { token: old.token('auditor', 'audit') })
  writeFileSync(anchor, JSON.stringify(body))
  gate = withKeysOf(old)
})
afterAll(() => Promise.all([old?.dispose(), gate?.dispose()]))

test('a backup is private, and leaves nothing else behind', () => {
  expect(statSync(file).mode & 0o777).toBe(0o600)
  expect(readFileSync(file).includes(SECRET)).toBe(false)
  expect(readdirSync(old.folder).filter((name) => name.startsWith('backup'))).toEqual(['backup'])
})

test('while a backup runs, the checkpoint of an action that ends is kept', async () => {
  const [bot, { jetStream }] = [await old.connect('agent', 'bot', PATIENT), await serversOf(old)]
  const stored = async () =>
    (await jetStream.subjectsOf(checkpointStream('main').name, checkpointSubject('main', '*', 'owner'))).size
  const cancelOne = async (state) => bot.cancelAction(await park(bot, refund(200, { checkpoint: { state } })))
  await withSweepersHeld(jetStream, async () => {
    await cancelOne(1)
    await cancelOne(2)
    expect(await stored()).toBe(3)
  })
  await cancelOne(3)
  await eventually(async () => (await stored()) === 1)
})

test('a restore refuses a file that is cut off, a backup behind its anchor, and servers that are in use', async () => {
  const cut = join(gate.folder, 'cut')
  writeFileSync(cut, readFileSync(file).subarray(0, -1))
  expect(await outcomeOf(gate, ['restore', cut])).toMatchObject({ code: 'backup_damaged' })
  expect(await outcomeOf(gate, ['restore', file, '--anchor', anchor, '--nothing-lost'])).toMatchObject({
    code: 'log_behind',
  })
  expect(readdirSync(gate.data)).toEqual(['keys'])
  expect(await outcomeOf(old, ['restore', file])).toMatchObject({ code: 'not_empty' })
  await old.kill()
})

test('after a restore with no option, nothing that may have run since runs by itself', async () => {
  expect(await outcomeOf(gate, ['restore', file])).toMatchObject({
    streams: expect.arrayContaining(['KV_HP_ASSIGNMENTS']),
  })
  await gate.start(config)
  const bot = await gate.connect('agent', 'bot', PATIENT)
  expect((await exportOf(gate)).startsWith(log)).toBe(true)
  expect(gate.output).not.toContain(`Filestore [${copyStream('main').name}]`)

  await expect(bot.executeCapability(capability, refund(200).input, tool)).rejects.toMatchObject({
    code: 'capability_invalid',
  })
  await expect(bot.continueAction(ids.approved, tool)).rejects.toMatchObject({ code: 'action_pending' })
  expect(await bot.getAction(ids.allowed)).toMatchObject({ status: 'unknown', code: 'log_lost', reason: MAY_HAVE_RUN })
  await expect(bot.run(keyed, tool)).rejects.toMatchObject({ code: 'action_pending' })
  await expect(bot.run(refund(20, { idempotencyKey: 'before' }), tool)).rejects.toMatchObject({
    actionStatus: 'succeeded',
  })
  const queued = await eventually(async () => (await bot.listActions({ tool: 'orders.ship' })).items[0])
  expect(queued).toMatchObject({ status: 'pending_approval', policy: { reason: MAY_HAVE_RUN } })
  expect(notes(gate, queued.actionId)).toEqual([])
  expect(tool).not.toHaveBeenCalled()
  expect(await bot.run(refund(20), () => 'a call without a key')).toBe('a call without a key')
})

test('a pending action is decided and finished, with its review copy and its checkpoint', async () => {
  const [bot, dana] = [await gate.connect('agent', 'bot', PATIENT), await gate.connect('approver', 'dana', PATIENT)]
  for (const vote of [APPROVED, { ...APPROVED, approvalId }])
    await expect(dana.resolveActionApproval(ids.pending, vote)).rejects.toMatchObject({ code: 'approval_stale' })
  for (const actionId of [ids.pending, ids.approved]) {
    const seen = await dana.getAction(actionId)
    expect(seen.policy.reason).toBe(`${MAY_HAVE_RUN} Over $50`)
    await dana.resolveActionApproval(actionId, { ...APPROVED, approvalId: seen.approvalId })
  }
  expect(
    await bot.continueAction(ids.pending, ({ input, checkpoint }) => [input.amount, checkpoint.state === STATE]),
  ).toEqual([201, true])

  const fresh = await bot.resumeAction(ids.approved)
  await expect(bot.executeCapability(capability, refund(200).input, tool)).rejects.toMatchObject({
    code: 'capability_invalid',
  })
  expect(await bot.executeCapability(fresh.capability, refund(200).input, () => 'again')).toBe('again')
})

test('once the operator trusts them, new keys are allowed again', async () => {
  const bot = await gate.connect('agent', 'bot', PATIENT)
  expect(await outcomeOf(gate, ['recovery', 'finish'])).toEqual({ trusted: true })
  await eventually(
    async () => (await bot.prepareAction(refund(20, { idempotencyKey: crypto.randomUUID() }))).status === 'ready',
  )
})

test("a backup behind the configuration's anchors is restored only if the loss is accepted, and then spends nothing twice", async () => {
  const anchored = withKeysOf(old)
  try {
    anchored.configure(refundConfig(`anchors: { file: 'anchors.jsonl' }`))
    writeFileSync(join(anchored.folder, 'anchors.jsonl'), `${readFileSync(anchor)}\n`)
    expect(await outcomeOf(anchored, ['restore', file])).toMatchObject({ code: 'log_behind' })
    expect(await outcomeOf(anchored, ['restore', file, '--accept-loss'])).toMatchObject({ tips: [{ stream: 'main' }] })
    await anchored.start()
    const bot = await anchored.connect('agent', 'bot', PATIENT)
    await expect(bot.executeCapability(capability, refund(200).input, tool)).rejects.toMatchObject({
      code: 'capability_invalid',
    })
    expect(await bot.getAction(ids.approved)).toMatchObject({ status: 'pending_approval' })
  } finally {
    await anchored.dispose()
  }
})

test('an interrupted restore keeps the gate from starting, and can be repeated; a move keeps its approvals', async () => {
  const [moved, third] = [withKeysOf(old), withKeysOf(old)]
  const servers = await startServers(moved)
  try {
    moved.env = { NATS_URL: servers.url }
    moved.configure(config)
    const { snapshots } = await serversOf({ ...moved, natsUrl: servers.url })
    const names = async () => (await snapshots.streams()).map(({ name }) => name)
    await names()
    const restoring = moved.spawn(['restore', file])
    while (restoring.exitCode === null && (await names()).length < 2);
    await moved.kill(restoring)
    expect(await outcomeOf(moved, ['serve', 'policy'])).toMatchObject({ code: 'restore_incomplete' })

    expect(await outcomeOf(moved, ['restore', file, '--nothing-lost'])).toMatchObject({ tips: [{ stream: 'main' }] })
    await moved.start()
    const [bot, dana] = [await moved.connect('agent', 'bot', PATIENT), await moved.connect('approver', 'dana', PATIENT)]
    let isWorking = true
    const working = (async () => {
      while (isWorking) await park(bot)
    })()
    const again = await outcomeOf(moved, ['backup', 'again']).finally(() => (isWorking = false))
    await working
    expect(again.tips[0].seq).toBeGreaterThan(log.split('\n').length)
    expect(await bot.continueAction(ids.approved, ({ input }) => input.amount)).toBe(200)
    await dana.resolveActionApproval(ids.pending, { ...APPROVED, approvalId })
    expect(await bot.continueAction(ids.pending, ({ checkpoint }) => checkpoint.state === STATE)).toBe(true)
    expect(await outcomeOf(third, ['restore', join(moved.folder, 'again')])).toMatchObject({ tips: again.tips })
  } finally {
    await moved.kill()
    await Promise.all(moved.clients.map((client) => client.close()))
    await servers.stop()
    await Promise.all([moved.dispose(), third.dispose()])
  }
}, 240_000)
