// Plain published events, from the publish to the answer that the action is planned.
import { randomUUID } from 'node:crypto'
import { connect } from 'nats'
import { measure } from '../measure.mjs'
import { figure, ms, report, ratio } from './report.mjs'
import { request, WideGate } from './wide-gate.mjs'

const ENVELOPE = { specversion: '1.0', type: 'action.planned', source: 'bench' }

async function publisherFor(gate) {
  const login = { user: 'bench', pass: gate.token('agent', 'bench'), inboxPrefix: '_INBOX_bench' }
  const nats = await connect({ servers: gate.natsUrl, ...login })
  gate.clients.push(nats)
  const jetStream = nats.jetstream({ timeout: 60_000 })
  const waiting = new Map()
  nats.subscribe('holdpoint.agent.bench.answers.events', {
    callback(_error, message) {
      const { id, error } = message.json()
      waiting.get(id)?.(error?.code ?? 'ok')
      waiting.delete(id)
    },
  })
  return async (count) => {
    const events = Array.from({ length: count }, () => ({
      ...ENVELOPE,
      id: randomUUID(),
      data: request('refund.large'),
    }))
    const answers = events.map(({ id }) => new Promise((resolve) => waiting.set(id, resolve)))
    await jetStream.publish(
      'holdpoint.agent.bench.events.action.planned',
      JSON.stringify(count > 1 ? events : events[0]),
    )
    return (await Promise.all(answers)).find((answer) => answer !== 'ok') ?? 'ok'
  }
}

export function events({ seconds }) {
  return WideGate.use({}, async (gate) => {
    const agent = await gate.connect('agent', 'bench')
    const settle = () => agent.listActions({ limit: 1 })
    const call = () =>
      agent.prepareAction({ ...request('refund.large'), idempotencyKey: randomUUID() }).then(() => 'ok')
    const publish = await publisherFor(gate)
    const rows = []
    let baseline
    for (const [name, send, count] of [
      ['`prepareAction`, with a key', call, 1],
      ['A published event', publish, 1],
      ['Published in batches of 32', publish, 32],
    ]) {
      const plan = () => send(count)
      const inFlight = 256 / count
      await measure(plan, { inFlight, seconds: seconds / 2, settle })
      const perSecond = count * (await measure(plan, { inFlight, seconds, settle })).perSecond
      const { p50Ms } = await measure(plan, { inFlight: 1, seconds: seconds / 4, settle })
      baseline ??= perSecond
      rows.push([name, `${figure(perSecond)} (${ratio(perSecond, baseline)})`, ms(p50Ms)])
    }
    report('Events', [['', 'Planned a second', 'Median, one at a time'], ...rows])
  })
}
