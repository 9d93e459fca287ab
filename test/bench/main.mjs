// The approval round trip and the allowed call. See docs/performance.md.
import { parseArgs } from 'node:util'
import { BenchGate, request } from './gate.mjs'
import { measure } from './measure.mjs'

const { values: options } = parseArgs({
  options: {
    seconds: { type: 'string', default: '10' },
    links: { type: 'string', default: 'nats,http' },
    'note-length': { type: 'string', default: '200' },
    'in-flight': { type: 'string', default: '256' },
    json: { type: 'boolean' },
  },
})
const [seconds, noteLength, inFlight] = [options.seconds, options['note-length'], options['in-flight']].map(Number)

function workloads(agent, approver) {
  return {
    'approval round trip': async () => {
      const { actionId } = await agent.prepareAction(request('refund.large', noteLength))
      await approver.resolveActionApproval(actionId, { decision: 'approved' })
      return agent.continueAction(actionId, () => 'ok')
    },
    'allowed call': () => agent.run(request('refund.small', noteLength), () => 'ok'),
  }
}

const results = []
const gate = new BenchGate()
try {
  await gate.up()
  for (const link of options.links.split(',')) {
    const agent = await gate.connect('agent', 'bench', link)
    const approver = await gate.connect('approver', 'dana', link)
    // A list waits until the read model has caught up.
    const settle = () => agent.listActions({ limit: 1 })
    for (const [workload, roundTrip] of Object.entries(workloads(agent, approver))) {
      await measure(roundTrip, { inFlight: Math.min(64, inFlight), seconds: Math.min(3, seconds), settle })
      const busy = await measure(roundTrip, { inFlight, seconds, settle })
      const alone = await measure(roundTrip, { inFlight: 1, seconds: seconds / 2, settle })
      results.push({ workload, link, perSecond: busy.perSecond, busyP99Ms: busy.p99Ms, aloneP50Ms: alone.p50Ms })
    }
  }
  await gate.down()
  const warmUpMs = await gate.up()
  if (options.json) console.log(JSON.stringify({ results, warmUpMs }))
  else {
    console.table(results)
    console.log(`A warm \`up\` on that data was ready in ${warmUpMs} ms.`)
  }
} finally {
  await gate.dispose()
}
