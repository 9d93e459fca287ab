// A steady mixed load, to see whether memory or the read model's lag creeps up. See docs/performance.md.
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { throughSdk } from './clients.mjs'
import { forms, request } from './gate.mjs'
import { median } from './measure.mjs'
import { printTable } from './table.mjs'
import { usage } from './usage.mjs'

const { values: options } = parseArgs({
  options: {
    minutes: { type: 'string', default: '60' },
    rate: { type: 'string', default: '200' },
    form: { type: 'string', default: 'embedded' },
  },
})
const PERIODS = 6
const periodMs = (Number(options.minutes) * 60_000) / PERIODS

const gate = new forms[options.form]()
try {
  await gate.up()
  const [nats, http] = [await throughSdk(gate, 'nats'), await throughSdk(gate, 'http')]
  const agent = await gate.connect('agent', 'bench')
  const approver = await gate.connect('approver', 'dana')
  const mix = [
    ...[nats.approval, nats.approval, nats.allowed, nats.allowed, http.approval, http.allowed],
    () => agent.run(request('refund.budgeted'), () => {}),
    () => agent.runHosted(request('refund.hosted')),
    () => agent.prepareAction({ expiresInMs: 30_000, ...request('refund.large') }),
    async () => {
      const { actionId } = await agent.prepareAction(request('refund.large'))
      await approver.resolveActionApproval(actionId, { decision: 'denied' })
    },
  ]

  const rows = []
  for (let period = 1; period <= PERIODS; period++) {
    const tally = { done: 0, failed: 0, lagsMs: [], usages: [] }
    for (const endAt = performance.now() + periodMs; performance.now() < endAt;) {
      const second = sleep(1000)
      const started = Array.from({ length: Number(options.rate) }, (_, index) => mix[index % mix.length]())
      for (const { status } of await Promise.allSettled(started)) tally[status === 'fulfilled' ? 'done' : 'failed']++
      // A list waits until the read model has caught up.
      const askedAt = performance.now()
      await agent.listActions({ limit: 1 }).catch(() => tally.failed++)
      if (tally.lagsMs.push(performance.now() - askedAt) % 10 === 1) tally.usages.push(usage(gate))
      await second
    }
    const memory = Object.keys(gate.parts()).map((part) => median(tally.usages.map((each) => each[part].megabytes)))
    rows.push([
      Math.round((period * periodMs) / 60_000),
      tally.done,
      tally.failed,
      Math.round(median(tally.lagsMs)),
      ...memory,
    ])
    console.error(rows.at(-1).join(' '))
  }
  const parts = Object.keys(gate.parts()).map((part) => `${part} (MB)`)
  printTable(['Up to minute', 'Actions', 'Failed', 'Lag (ms)', ...parts], rows)
} finally {
  await gate.dispose()
}
