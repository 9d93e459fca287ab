// The approval round trip and the allowed call, on an embedded gate with every default on. See docs/performance.md.
import { execFileSync, spawn } from 'node:child_process'
import { randomBytes, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { connect } from 'holdpoint'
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
const seconds = Number(options.seconds)
const data = mkdtempSync(join(tmpdir(), 'holdpoint-bench-'))
const here = (path) => fileURLToPath(new URL(path, import.meta.url))
const cli = [here('../../dist/services/cli/main.js'), '--data', data, '--config', here('holdpoint.config.ts')]
const run = (...args) => execFileSync(process.execPath, [...cli, ...args], { encoding: 'utf8' }).trim()

async function up() {
  const startedAt = performance.now()
  const child = spawn(process.execPath, [...cli, 'up', '--port', '0', '--json'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const exited = once(child, 'exit')
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited.then(() => ['null'])])
  if (line === 'null') throw new Error('The gate did not start')
  return { ...JSON.parse(line), readyMs: Math.round(performance.now() - startedAt), stop: () => (child.kill(), exited) }
}

function workloads(agent, approver) {
  const noteBytes = Math.ceil(Number(options['note-length']) * 0.75)
  const request = (tool) => {
    const input = { orderId: randomUUID(), amount: 200, note: randomBytes(noteBytes).toString('base64') }
    return { tool, input, user: 'customer' }
  }
  return {
    'approval round trip': async () => {
      const { actionId } = await agent.prepareAction(request('refund.large'))
      await approver.resolveActionApproval(actionId, { decision: 'approved' })
      return agent.continueAction(actionId, () => 'ok')
    },
    'allowed call': () => agent.run(request('refund.small'), () => 'ok'),
  }
}

// The SDK does not throw when an outcome goes unrecorded, and such a round trip must not count.
process.on('warning', (warning) => {
  if (warning.code === 'HOLDPOINT_OUTCOME_UNREPORTED') throw warning
})

const results = []
let gate = await up()
try {
  const tokens = [run('token', 'agent', 'bench'), run('token', 'approver', 'dana')]
  for (const link of options.links.split(',')) {
    const url = link === 'nats' ? gate.natsUrl : gate.url
    const [agent, approver] = await Promise.all(tokens.map((token) => connect({ url, token })))
    // A list waits until the read model has caught up.
    const settle = () => agent.listActions({ limit: 1 })
    for (const [workload, roundTrip] of Object.entries(workloads(agent, approver))) {
      await measure(roundTrip, { inFlight: 64, seconds: Math.min(3, seconds), settle })
      const busy = await measure(roundTrip, { inFlight: Number(options['in-flight']), seconds, settle })
      const alone = await measure(roundTrip, { inFlight: 1, seconds: seconds / 2, settle })
      results.push({ workload, link, perSecond: busy.perSecond, busyP99Ms: busy.p99Ms, aloneP50Ms: alone.p50Ms })
    }
    await Promise.all([agent.close(), approver.close()])
  }
  await gate.stop()
  gate = await up()
  if (options.json) console.log(JSON.stringify({ results, warmUpMs: gate.readyMs }))
  else {
    console.table(results)
    console.log(`A warm \`up\` on that data was ready in ${gate.readyMs} ms.`)
  }
} finally {
  await gate.stop()
  rmSync(data, { recursive: true, force: true })
}
