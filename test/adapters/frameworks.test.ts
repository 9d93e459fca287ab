import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { startTestGate } from '#testing'
import { output, ROOT } from '../package/processes.js'
import { AgentProcess } from './agent-process.js'
import { QUIET } from './quiet.mjs'

const FRAMEWORKS = ['vercel-ai', 'openai-agents', 'langgraph', 'mastra']
const agents = Object.fromEntries(FRAMEWORKS.map((name) => [name, new AgentProcess(name)]))
let gate, dana, auditor

beforeAll(async () => {
  gate = await startTestGate({ config: new URL('holdpoint.config.ts', import.meta.url) })
  ;[dana, auditor] = await Promise.all([gate.connect('approver', 'dana'), gate.connect('auditor', 'ada')])
})
afterAll(() => Promise.all([gate?.stop(), ...Object.values(agents).map((agent) => agent.dispose())]))

const refund = (amount, orderId = 'A-1') => JSON.stringify({ orderId, amount })
const job = (calls, more = {}) => ({ chat: randomUUID(), user: randomUUID(), prompt: JSON.stringify(calls), ...more })
const approve = (actionId, more = {}) => dana.resolveActionApproval(actionId, { decision: 'approved', ...more })
const deny = (actionId, reason?) => dana.resolveActionApproval(actionId, { decision: 'denied', reason })
const actionsOf = async ({ user }) => (await auditor.listActions({ user })).items

describe.each(FRAMEWORKS)('%s', (framework) => {
  const agent = agents[framework]
  const start = (calls, more?) => agent.do('start', job(calls, more))
  const resume = (paused, more?) => agent.do('resume', { ...paused, ...more })
  beforeAll(() => agent.start(gate), 180_000)

  test('pauses, and after approval runs once in another process, however often that is replayed', async () => {
    const paused = await start([refund(200)])
    expect(paused).toMatchObject({ told: undefined, refunds: [], pending: [expect.any(String)] })
    await agent.kill()
    await approve(paused.pending[0])
    await agent.start(gate)

    expect(await resume(paused)).toMatchObject({ told: '["Refunded 200"]', refunds: [200] })
    expect(await resume(paused)).toMatchObject({ told: expect.stringContaining('has already run'), refunds: [] })
    expect(await actionsOf(paused)).toMatchObject([{ actionId: paused.pending[0], status: 'succeeded' }])
  })

  test('an allowed call runs, and a denied one gives the reason', async () => {
    const { told, refunds } = await start([refund(10), refund(5000)])
    expect(refunds).toEqual([10])
    expect(told).toMatch(/Refunded 10.*denied by policy.*Too much/)
  })

  test('of two calls in one turn, the approved one runs once and the denied one never', async () => {
    let run = await start([refund(100, 'A'), refund(900, 'B')])
    const refunds = []
    // A framework may ask about them together, or one after the other.
    for (let round = 0; round < 3 && run.told === undefined; round++) {
      const waiting = await Promise.all(run.pending.map((actionId) => dana.getAction(actionId)))
      for (const { actionId, input } of waiting.sort((a, b) => b.input.amount - a.input.amount))
        await (input.orderId === 'B' ? deny(actionId) : approve(actionId))
      run = await resume(run)
      refunds.push(...run.refunds)
    }
    expect(refunds).toEqual([100])
    expect(run.told).toMatch(/Refunded 100.*denied by dana/)
  })

  test("the model gets a denial's reason, and five repeats ask nobody", async () => {
    const paused = await start([refund(200)])
    await deny(paused.pending[0], 'use staging')
    const denied = { told: expect.stringContaining('use staging'), refunds: [], pending: [] }
    expect(await resume(paused)).toMatchObject(denied)
    for (let repeat = 0; repeat < 5; repeat++)
      expect(await start([refund(200)], { user: paused.user })).toMatchObject(denied)
    expect((await actionsOf(paused)).filter(({ approvalId }) => approvalId)).toHaveLength(1)
  })

  test('an approval that only the framework claims runs nothing, and the real one still does', async () => {
    const paused = await start([refund(200)])
    const early = await resume(paused)
    expect(early).toMatchObject({ refunds: [], pending: paused.pending })
    await approve(paused.pending[0])
    expect((await resume(early)).refunds).toEqual([200])
  })

  test('an edited call runs on the new input, and the model is told', async () => {
    const paused = await start([refund(200)])
    await approve(paused.pending[0], { input: { orderId: 'A-1', amount: 120 } })
    const { told, refunds } = await resume(paused)
    expect(refunds).toEqual([120])
    expect(told).toMatch(/dana changed .*amount.*Refunded 120/)
  })

  test('a call id that repeats for another user, conversation or input is another action', async () => {
    const { chat, user, pending } = await start([refund(200)])
    await approve(pending[0])
    const others = [
      await start([refund(200)], { chat }),
      await start([refund(200)], { user }),
      await start([refund(300)], { chat, user }),
    ]
    expect(others.flatMap(({ refunds }) => refunds)).toEqual([])
    expect(new Set([...pending, ...others.flatMap((other) => other.pending)]).size).toBe(4)
  })

  test('malformed arguments are named, run nothing and ask nobody', async () => {
    for (const amount of ['200', -200, undefined])
      expect(await start([refund(amount)])).toMatchObject({
        told: expect.stringContaining('amount'),
        refunds: [],
        pending: [],
      })
    // LangChain's models hand over arguments that are already parsed.
    if (framework === 'langgraph') return
    for (const json of ['{"amount":', 'null'])
      expect(await start([json])).toMatchObject({
        told: expect.stringMatching(/JSON|invalid|validation/i),
        refunds: [],
        pending: [],
      })
  })

  test('a tool that throws is recorded as failed, and the model hears of it', async () => {
    const run = await start([refund(10, 'broken')])
    expect(run.told).toMatch(/bank is closed|error occurred/)
    expect(await actionsOf(run)).toMatchObject([{ status: 'failed' }])
  })
})

test('tools keep their features: streams, output schemas, artifacts, dates, executions and expiry', async () => {
  const env = { ...QUIET, HOLDPOINT_URL: gate.url, HOLDPOINT_TOKEN: gate.token('agent', 'bot') }
  const script = fileURLToPath(new URL('apps/features.mjs', import.meta.url))
  expect((await promisify(execFile)(process.execPath, [script], { env })).stdout).toBe('done\n')
})

test("guarded tools keep their types, and fit where the frameworks' own do", async () => {
  const tsc = [
    process.execPath,
    'node_modules/@typescript/native/bin/tsc',
    '--ignoreConfig',
    '--noEmit',
    '--strict',
    '--skipLibCheck',
  ]
  expect(await output(ROOT, [...tsc, '--module', 'nodenext', '--types', 'node', 'test/adapters/types.mts'])).toBe('')
})

test('with the gate down, each model gets a clear error and nothing runs', async () => {
  await gate.stop()
  const runs = await Promise.all(Object.values(agents).map((agent) => agent.do('start', job([refund(10)]))))
  for (const run of runs) {
    expect(run).toMatchObject({ told: expect.stringContaining('the approval gate cannot be reached'), refunds: [] })
    expect(run.told).not.toContain(gate.url)
  }
})
