// The rate against the number of receipt streams, and what each service spends on one approval. See docs/performance.md.
import { throughSdk } from './clients.mjs'
import { SeparateBenchGate } from './gate.mjs'
import { measure } from './measure.mjs'
import { printTable } from './table.mjs'
import { cpuMsDuring } from './usage.mjs'

const STREAMS = [1, 2, 4]
process.env.BENCH_STREAMS = String(STREAMS.at(-1))

const gate = new SeparateBenchGate()
try {
  await gate.up()
  const clients = []
  while (clients.length < STREAMS.at(-1))
    clients.push(await throughSdk(gate, 'nats', { agent: `on-${clients.length}` }))
  const reader = await gate.connect('auditor', 'bench')
  const settle = () => reader.listActions({ limit: 1 })

  const rows = []
  for (const inFlight of [256, 8]) {
    for (const streams of STREAMS) {
      let count = 0
      const roundTrip = () => clients[count++ % streams].approval()
      // With few in flight, each stream has that many; with many, they share them.
      const load = { inFlight: inFlight > 8 ? inFlight : inFlight * streams, settle }
      await measure(roundTrip, { seconds: 3, ...load })
      count = 0
      let perSecond
      const cpuMs = await cpuMsDuring(
        gate,
        async () => ({ perSecond } = await measure(roundTrip, { seconds: 7, ...load })),
      )
      rows.push([
        streams,
        load.inFlight,
        perSecond,
        ...Object.values(cpuMs).map((ms) => Math.round((ms * 1000) / count)),
      ])
    }
  }
  const costs = Object.keys(gate.parts()).map((part) => `${part} (µs)`)
  printTable(['Streams', 'In flight', 'Approvals a second', ...costs], rows)
} finally {
  await gate.dispose()
}
