// From a request to its card, and from a click to the decision, against the local fake of Slack. See docs/performance.md.
import { once } from 'node:events'
import { createJiti } from 'jiti'
import { BenchGate, request } from './gate.mjs'
import { medianMs } from './measure.mjs'

const PARKED = Number(process.argv[2] ?? 100_000)

const { FakeSlack } = await createJiti(import.meta.url).import('../support/fake-slack.ts')
// The fake's rate limit is lifted, since it is the gate that is being timed.
const slack = await FakeSlack.start({ mode: 'socket', rate: 1000 })
process.env.BENCH_CHANNELS = `{ "slack": ${slack.source({ channel: '#approvals' })} }`

const gate = new BenchGate()
try {
  await gate.up()
  const agent = await gate.connect('agent', 'bench')
  const approver = await gate.connect('approver', 'dana')

  async function announce() {
    const [{ actionId }, [card]] = await Promise.all([
      agent.prepareAction(request('refund.announced')),
      once(slack, 'message'),
    ])
    return { actionId, card }
  }

  async function decide(start) {
    const { actionId, card } = await announce()
    start()
    await Promise.all([agent.waitForDecision(actionId), slack.approve(card, 'UDANA')])
  }

  const timings = async () => ({
    'request to card (ms)': await medianMs((start) => (start(), announce())),
    'click to decision (ms)': await medianMs(decide),
    'first page of pending (ms)': await medianMs(
      (start) => (start(), approver.listActions({ status: 'pending_approval' })),
      20,
    ),
  })

  await timings()
  const idle = await timings()
  let parked = 0
  const park = async () => {
    while (parked++ < PARKED) await agent.prepareAction(request('refund.large'))
  }
  await Promise.all(Array.from({ length: 256 }, park))
  await agent.listActions({ limit: 1 })
  console.table({ idle, [`${PARKED} pending`]: await timings() })
} finally {
  await gate.dispose()
  await slack.stop()
}
