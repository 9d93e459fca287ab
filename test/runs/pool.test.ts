import { readdirSync, readFileSync } from 'node:fs'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { eventually } from '../support/gate.js'
import { approval, isAlive, runsConfig, Yard } from './helpers.js'

/** Each run starts two processes, so the whole suite makes do with few. */
const PARKED = Number(process.env.HOLDPOINT_TEST_RUNS ?? 50)
const steps = [
  { name: 'build', run: 'echo $HOLDPOINT_RUN_ID > built; echo $HOLDPOINT_RUN_ID >> $MARKS/built' },
  approval(),
  { name: 'deploy', run: 'read id < built; echo $id >> $MARKS/deployed' },
]

let yard, first, runIds
beforeAll(async () => {
  yard = await (await Yard.start(runsConfig())).open()
  first = await yard.runner(2)
})
afterAll(() => yard?.dispose())

const childrenOf = ({ pid }) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')
const marked = (name) => eventually(() => yard.mark(name).length >= PARKED, 240_000)

test(`with 2 slots, ${PARKED} runs park, hold no process or folder, and let a new run through`, async () => {
  runIds = await Promise.all(Array.from({ length: PARKED }, () => yard.submit(steps)))
  await marked('built')
  for (const runId of runIds) await yard.until(runId, 'waiting')
  await yard.until(await yard.submit([{ name: 'quick', run: 'true' }]), 'succeeded')
  await eventually(() => readdirSync(yard.work).length === 0 && childrenOf(first) === '')
  expect(yard.output.match(/"outcome":"parked","exit":0/g)).toHaveLength(PARKED)
}, 300_000)

test('case 22: the runner goes, and the gate dies after the decisions; two others finish each run once', async () => {
  await yard.kill(first)
  await Promise.all(runIds.map((runId) => yard.decide(runId)))
  await yard.restart()
  const runners = await Promise.all([yard.runner(2), yard.runner(2)])
  await marked('deployed')
  for (const runId of runIds) await yard.until(runId, 'succeeded')
  await Promise.all(runners.map((runner) => yard.signal(runner, 'SIGTERM')))
  expect(yard.mark('built').sort()).toEqual(runIds.toSorted())
  expect(yard.mark('deployed').sort()).toEqual(runIds.toSorted())
}, 300_000)

test('a live runner keeps its run past the deadline; a killed one leaves the step named, and no process', async () => {
  await yard.restart(runsConfig(`'holdpoint.run': { executionTtlMs: 5000 }`))
  const runner = await yard.runner()
  const run = 'echo $$ >> $MARKS/pids; sleep 300 & echo $! >> $MARKS/pids; wait'
  const runId = await yard.submit([{ name: 'migrate', run }, approval()])
  const { actionId } = await yard.until(runId, 'running')
  await eventually(async () => (await yard.agent.receipts({ actionId })).items.at(-1).type === 'run.renewed')
  await eventually(() => yard.mark('pids').length === 2)
  await yard.kill(runner)
  await eventually(() => !yard.mark('pids').some(isAlive) && readdirSync(yard.work).length === 0)

  await yard.runner()
  const lost = await yard.until(runId, 'failed')
  expect(lost).toMatchObject({
    code: 'unknown',
    step: 'migrate',
    steps: [{ status: 'unknown' }, { status: 'skipped' }],
  })
  expect(yard.mark('pids')).toHaveLength(2)
  expect(await yard.agent.verifyDurableReceipts()).toMatchObject({ ok: true })
}, 120_000)
