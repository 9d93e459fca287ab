import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { openSession } from '#client'
import { RUN_TOOL, runIdOf } from '#protocol'
import { outputStream, outputSubject, resultStream } from '#topology'
import { APPROVED, exportOf, park, parkApproved, PATIENT, times, typesOf } from '../promises/helpers.js'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { sql } from '../support/separate.js'
import { serversOf } from './helpers.js'

const TABLES = ['actions', 'entries', 'jobs', 'positions']
const HOUR = 3_600_000
const config = configSource(`{
  agents: { bot: {} },
  approvers: { dana: {} },
  tools: { hosted: { execute: () => 'a result' }, counted: { execute: () => 'kept' } },
  policy: { rules: [
    allow('counted', { maxCalls: 5, windowMs: ${100 * HOUR} }),
    allow('brief', { maxCalls: 5, windowMs: 1000 }),
    ask('stands', { standing: { maxMs: ${HOUR}, maxUses: 1 } }),
    ask('pay*'),
    allow('*'),
  ] },
  retentionMs: ${HOUR},
}`)
const call = (tool, more = {}) => ({ tool, input: { n: 1 }, user: 'sam', ...more })
const reused = { idempotencyKey: 'reused' }
const tool = jest.fn()

let postgres, gate, bot, dana, session, kept, first, runIds, log
const ids = async () => (await sql(postgres.url, 'SELECT id FROM holdpoint_actions')).map(({ id }) => id).sort()
const tables = () =>
  Promise.all(TABLES.map((name) => sql(postgres.url, `SELECT * FROM holdpoint_${name} ORDER BY 1, 2`)))

/** A new term begins with a pass of the pruner. Here it also rebuilds, and so prunes what the whole log gives. */
async function rebuild() {
  gate.output = ''
  await sql(postgres.url, `DELETE FROM holdpoint_actions WHERE status = 'succeeded'`)
  await bot.listActions()
  await eventually(() => gate.output.includes('Rebuilding the read model') && gate.output.includes('Pruned'))
}

/** Plays the runner up to the approval step, and gives the run and that step's action. */
async function runToApproval() {
  const steps = [
    { name: 'gate', approval: { tool: 'pay.deploy' } },
    { name: 'go', run: 'true' },
  ]
  const { actionId } = await bot.prepareAction(call(RUN_TOOL, { input: { name: 'release', steps } }))
  const [runId, attemptId] = [runIdOf(actionId), crypto.randomUUID()]
  await session.call('execute', { actionId, attemptId, asRunner: true })
  await session.call('progress', {
    actionId,
    attemptId,
    started: { step: 0, name: 'gate' },
    output: { step: 0, part: 0, text: 'printed' },
  })
  const step = await park(bot, call('pay.deploy', { run: { runId, after: actionId, step: 0, attemptId } }))
  return { runId, actionIds: [actionId, step] }
}

beforeAll(async () => {
  postgres = await startRealPostgres()
  const NODE_OPTIONS = `--import ${new URL('clock.mjs', import.meta.url).href}`
  gate = await TestGate.start(config, { DATABASE_URL: postgres.url, NODE_OPTIONS })
  ;[bot, dana] = [await gate.connect('agent', 'bot', PATIENT), await gate.connect('approver', 'dana', PATIENT)]
  gate.clients.push((session = await openSession({ url: gate.natsUrl, token: gate.token('agent', 'bot'), ...PATIENT })))

  const actionId = await parkApproved(bot, dana, call('pay', { ...reused, supersedeKey: 'slot', tenant: 'old' }))
  first = { ...(await bot.getAction(actionId)), ...(await bot.resumeAction(actionId)) }
  await bot.executeCapability(first.capability, { n: 1 }, () => {})
  await dana.resolveActionApproval(await park(bot, call('pay.other')), { decision: 'denied' })
  await Promise.all(times(600, () => bot.run(call('plain'), () => {})))
  await bot.run(call('brief'), () => {})

  const hosted = []
  for (const name of ['hosted', 'counted', 'hosted']) {
    hosted.push((await bot.prepareAction(call(name))).actionId)
    await bot.waitForResult(hosted.at(-1))
  }
  const grantor = await park(bot, call('stands'))
  await dana.resolveActionApproval(grantor, { ...APPROVED, standing: { forMs: HOUR, maxUses: 1 } })
  await bot.continueAction(grantor, () => {})
  const covered = (await bot.prepareAction(call('stands'))).actionId
  const [ended, waiting] = [await runToApproval(), await runToApproval()]
  await dana.resolveActionApproval(ended.actionIds[1], { decision: 'approved' })
  await bot.cancelAction(ended.actionIds[1])
  runIds = { ended: ended.runId, waiting: waiting.runId }
  kept = { counted: hosted[1], grantor, covered, run: waiting.actionIds, pending: await park(bot, call('pay.later')) }

  await bot.listActions()
  await sql(postgres.url, TABLES.map((name) => `CREATE TABLE old_${name} AS TABLE holdpoint_${name}`).join(';'))
  log = await exportOf(gate)
  gate.process.kill('SIGUSR2')
  await eventually(() => gate.output.includes('The clock has moved'))
  await rebuild()
})
afterAll(async () => {
  await gate?.dispose()
  await postgres?.stop()
})

test('what has ended is pruned with its results, output and index entries; what is live stays, and so does every receipt', async () => {
  expect(await ids()).toEqual(Object.values(kept).flat().sort())
  const entries = (await tables())[1].map(({ state }) => JSON.parse(state).index)
  expect(entries.map(({ actionId }) => actionId ?? 'a budget').sort()).toEqual(['a budget', kept.grantor])

  const { jetStream, snapshots } = await serversOf(gate)
  expect((await snapshots.streams()).find(({ name }) => name === resultStream('main').name).messages).toBe(1)
  expect(await bot.waitForResult(kept.counted)).toBe('kept')
  expect([...(await jetStream.subjectsOf(outputStream.name, outputSubject('*')))]).toEqual([
    outputSubject(runIds.waiting),
  ])
  await expect(bot.getAction(first.actionId)).rejects.toMatchObject({ code: 'not_found' })
  expect((await exportOf(gate)).startsWith(log)).toBe(true)
  expect(gate.output.match(/Rebuilding the read model from the log: 100%/g)).toHaveLength(1)
})

test('a pruned key makes a new action, on which nothing of the old one works', async () => {
  const actionId = await park(bot, call('pay.again', reused))
  expect(actionId).toBe(first.actionId)
  await park(bot, call('pay', { supersedeKey: 'slot', tenant: 'old' }))
  const stale = dana.resolveActionApproval(actionId, { ...APPROVED, approvalId: first.approvalId })
  await expect(stale).rejects.toMatchObject({ code: 'approval_stale' })
  await dana.resolveActionApproval(actionId, APPROVED)
  const { capability } = await bot.resumeAction(actionId)
  await expect(bot.executeCapability(first.capability, { n: 1 }, tool)).rejects.toMatchObject({
    code: 'capability_invalid',
  })
  expect(tool).not.toHaveBeenCalled()
  expect(await bot.executeCapability(capability, { n: 1 }, () => 'ran')).toBe('ran')
  expect(await typesOf(bot, actionId)).toHaveLength(8)
})

test('a read model that is rebuilt from both lives comes to equal the live one', async () => {
  await bot.listActions()
  const live = await tables()
  await rebuild()
  expect(await tables()).toEqual(live)
})

test('so does a copy from before the pruning, which still has the first life', async () => {
  const live = await tables()
  const copyBack = TABLES.map((name) => `INSERT INTO holdpoint_${name} TABLE old_${name}`)
  gate.output = ''
  await sql(postgres.url, [`TRUNCATE ${TABLES.map((name) => `holdpoint_${name}`)}`, ...copyBack].join(';'))
  await bot.listActions()
  await eventually(() => gate.output.includes('Pruned'))
  expect(await tables()).toEqual(live)
})
