// Budgets, hosted tools and wake-ups. See docs/performance.md.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { BenchGate, request } from './gate.mjs'
import { measure, medianMs } from './measure.mjs'

const SECONDS = 5

let receive
const server = createServer((...exchange) => receive(...exchange)).listen(0, '127.0.0.1')
await once(server, 'listening')
const callback = {
  url: `http://127.0.0.1:${server.address().port}/`,
  secret: `whsec_${randomBytes(32).toString('base64')}`,
}
process.env.BENCH_CALLBACK = JSON.stringify(callback)

const gate = new BenchGate()
try {
  await gate.up()
  const agent = await gate.connect('agent', 'bench')
  const woken = await gate.connect('agent', 'woken')
  const approver = await gate.connect('approver', 'dana')
  const settle = () => agent.listActions({ limit: 1 })
  const rate = async (roundTrip, seconds = SECONDS) =>
    (await measure(roundTrip, { inFlight: 256, seconds, settle })).perSecond
  const call = (tool) => () => agent.run(request(tool), () => 'ok')
  const hosted = () => agent.runHosted(request('refund.hosted'))

  for (const warmUp of [call('refund.small'), call('refund.budgeted'), hosted]) await rate(warmUp, 2)
  // In turns, so that neither gains from coming first.
  const [plain, budgeted] = [[], []]
  for (let turn = 0; turn < 2; turn++) {
    plain.push(await rate(call('refund.small')))
    budgeted.push(await rate(call('refund.budgeted')))
  }
  const mean = ([a, b]) => Math.round((a + b) / 2)

  let onWoken
  const tools = { 'refund.large': () => onWoken() }
  const wakeUpMs = (client) =>
    medianMs(async (start) => {
      const { actionId } = await client.prepareAction(request('refund.large'))
      const running = new Promise((resolve) => (onWoken = resolve))
      start()
      await Promise.all([approver.resolveActionApproval(actionId, { decision: 'approved' }), running])
    })
  const hostedPerSecond = await rate(hosted)
  receive = woken.handler(tools)
  const byCallback = await wakeUpMs(woken)
  const worker = agent.serve(tools)
  const byWorker = await wakeUpMs(agent)
  await worker.stop()

  console.table({
    'plain calls a second': mean(plain),
    'budgeted calls a second': mean(budgeted),
    'budgeted / plain': Number((mean(budgeted) / mean(plain)).toFixed(2)),
    'hosted executions a second': hostedPerSecond,
    'approval to the tool running, by callback (ms)': byCallback,
    'approval to the tool running, by worker (ms)': byWorker,
  })
} finally {
  await gate.dispose()
  server.close()
}
