// The approval round trip and the allowed call, on the gate and on its peers, in one run. See docs/performance.md.
import { writeFileSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { chartOf } from './chart.mjs'
import { CONNECTIONS, throughSdk, unpacked } from './clients.mjs'
import { forms } from './gate.mjs'
import { median, rateAndLatency } from './measure.mjs'
import { peers } from './peers/index.mjs'
import { printTable } from './table.mjs'

const { values: options } = parseArgs({
  options: {
    seconds: { type: 'string', default: '10' },
    'note-length': { type: 'string', default: '200' },
    'in-flight': { type: 'string', default: '256' },
    rounds: { type: 'string', default: '1' },
    only: { type: 'string', default: '' },
    chart: { type: 'string' },
  },
})
const [seconds, noteLength, inFlight] = [options.seconds, options['note-length'], options['in-flight']].map(Number)
const load = { seconds, noteLength, inFlight }

/** Each row has a fresh gate, as each peer has a fresh server. */
const onGate = (form, client, link) => async () => {
  const gate = new forms[form]()
  try {
    await gate.up()
    const { approval, allowed } = await client(gate, link, load)
    const reader = await gate.connect('agent', 'bench')
    // A list waits until the read model has caught up.
    const settle = () => reader.listActions({ limit: 1 })
    const shape = { ...load, settle, ...(client === unpacked && { inFlight: Math.min(inFlight, CONNECTIONS) }) }
    return { approval: await rateAndLatency(approval, shape), allowed: await rateAndLatency(allowed, shape) }
  } finally {
    await gate.dispose()
  }
}

const [restate, dbos] = Object.entries(peers)
const contenders = [
  ['SDK over NATS', onGate('embedded', throughSdk, 'nats')],
  restate,
  ['SDK over HTTP', onGate('embedded', throughSdk, 'http')],
  ['Unpacked NATS', onGate('embedded', unpacked, 'nats')],
  ['Unpacked HTTP', onGate('embedded', unpacked, 'http')],
  ['Separate services, SDK over NATS', onGate('separate', throughSdk, 'nats')],
  ['Separate services, SDK over HTTP', onGate('separate', throughSdk, 'http')],
  dbos,
]

// The contenders take turns, so that a slow minute of the machine's spoils one round of a few, and not one contender.
const chosen = contenders.filter(([name]) => new RegExp(options.only, 'i').test(name))
const rounds = new Map(chosen.map(([name]) => [name, []]))
for (let round = 0; round < Number(options.rounds); round++) {
  for (const [name, run] of chosen) {
    rounds.get(name).push(await run(load))
    console.error(name, JSON.stringify(rounds.get(name).at(-1)))
  }
}

const mediansOf = (runs) => ({
  perSecond: median(runs.map(({ perSecond }) => perSecond)),
  aloneMs: median(runs.map(({ aloneMs }) => aloneMs)),
})
const results = [...rounds].map(([name, runs]) => ({
  name,
  isPeer: name in peers,
  approval: mediansOf(runs.map(({ approval }) => approval)),
  allowed: mediansOf(runs.map(({ allowed }) => allowed)),
}))
results.sort((a, b) => a.isPeer - b.isPeer)

const base = results.find(({ name }) => name === restate[0])
const cell = (result, workload, figure, unit = '') => {
  const value = result[workload][figure]
  const ratio = base && base !== result ? ` (${(value / base[workload][figure]).toFixed(2)}×)` : ''
  return `${value.toLocaleString('en')}${unit}${ratio}`
}
printTable(
  ['', 'Approvals a second', 'Alone', 'Allowed calls a second', 'Alone'],
  results.map((result) => [
    result.name,
    ...['approval', 'allowed'].flatMap((workload) => [
      cell(result, workload, 'perSecond'),
      cell(result, workload, 'aloneMs', ' ms'),
    ]),
  ]),
)
if (options.chart) writeFileSync(options.chart, chartOf(results))
