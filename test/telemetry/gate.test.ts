import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { Bus } from '#nats'
import { eventSubject } from '#protocol'
import { read } from '../docs/pages.js'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { linesOf, samplesOf, startReceiver } from './helpers.js'

const SECRET = 'a-secret-for-metrics'
const PRIVATE = 'private-4111'

/** Each `up` and `serve` gets an admin port, and its log is kept apart from its answer. */
class WatchedGate extends TestGate {
  spawn(args, env = {}) {
    const child: any = super.spawn(args.includes('--admin-port') ? args : [...args, '--admin-port', '0'], env)
    child.logged = ''
    child.stderr.on('data', (text) => (child.logged += text))
    return child
  }
}

let gate, receiver, bot, dana, first
const get = async (child, path, secret?) => {
  const { adminUrl } = await eventually(() => linesOf(child.logged).find((line) => line.adminUrl))
  const response = await fetch(adminUrl + path, { headers: secret ? { authorization: `Bearer ${secret}` } : {} })
  return [response.status, await response.text()] as const
}
const scrape = async () => (await get(gate.process, '/metrics', SECRET))[1]
const expectSamples = (wanted) =>
  eventually(async () => (expect(samplesOf(await scrape())).toMatchObject(wanted), true))
const traceOf = (actionId) => receiver.spans.filter(({ traceId }) => traceId === `00000000${actionId.slice(-24)}`)
const park = async () => (await bot.prepareAction(refund(200, { input: { orderId: PRIVATE, amount: 200 } }))).actionId

beforeAll(async () => {
  receiver = await startReceiver()
  const config = refundConfig(
    `tools: { 'orders.slow': { executionTtlMs: 1000 } }, anchors: { file: 'anchors.jsonl', everyMs: 1000 },
     onApprovalRequest: () => { throw new Error('${PRIVATE}') }`,
  )
  gate = await WatchedGate.start(config, {
    HOLDPOINT_METRICS_SECRET: `${SECRET}\n`,
    OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
    OTEL_BSP_SCHEDULE_DELAY: '100',
    OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=test',
  })
  first = gate.process
  ;[bot, dana] = await Promise.all([gate.connect('agent', 'bot'), gate.connect('approver', 'dana')])
})
afterAll(async () => {
  await gate?.dispose()
  receiver.stop()
})

test('health needs no credential, and metrics need the secret here and a token at the gateway', async () => {
  expect(await get(first, '/healthz')).toEqual([200, 'ok\n'])
  expect(await get(first, '/readyz')).toEqual([200, 'ready\n'])
  const token = gate.token('auditor', 'audit')
  for (const wrong of [undefined, SECRET.slice(1), token]) expect((await get(first, '/metrics', wrong))[0]).toBe(401)
  expect((await gate.http('GET', '/metrics', { token: SECRET })).status).toBe(401)
  expect((await gate.http('GET', '/metrics', { token })).body).toContain('holdpoint_ledger_leading{stream="main"} 1')
})

test('metrics and logs show what ran, what waits and what went wrong', async () => {
  await bot.run(refund(20), () => PRIVATE)
  await park()
  await dana.resolveActionApproval(await park(), { decision: 'approved' })
  await expect(bot.getAction(`act_main_${'0'.repeat(24)}`)).rejects.toMatchObject({ code: 'not_found' })
  await gate.http('GET', `/${PRIVATE}`)

  const token = gate.token('agent', 'bot')
  const { capability, action } = await bot.prepareAction({ tool: 'orders.slow', input: {}, user: 'sam' })
  await gate.http('POST', '/v1/executions', { token, body: { capability, input: {} } })
  const bus = await Bus.connect({ url: gate.natsUrl, user: 'bot', password: token, timeoutMs: 10_000 })
  gate.clients.push(bus)
  bus.publish(eventSubject({ role: 'agent', name: 'bot' }), PRIVATE)

  await expectSamples({
    'holdpoint_calls_total{operation="prepare",outcome="ok"}': expect.any(Number),
    'holdpoint_calls_total{operation="prepare",outcome="overloaded"}': 0,
    'holdpoint_calls_total{operation="get",outcome="not_found"}': expect.any(Number),
    'holdpoint_receipts_total{stream="main",type="action.planned"}': 4,
    'holdpoint_receipts_total{stream="main",type="execution.succeeded"}': 1,
    'holdpoint_actions{status="pending_approval"}': 1,
    'holdpoint_actions{status="approved"}': 1,
    'holdpoint_actions{status="executing"}': 0,
    'holdpoint_actions{status="unknown"}': 1,
    'holdpoint_oldest_action_seconds{status="executing"}': 0,
    'holdpoint_unclaimed_seconds{agent="other"}': 0,
    'holdpoint_projection_lag_commits{stream="main"}': 0,
    'holdpoint_deadline_overdue_seconds{stream="main"}': 0,
    'holdpoint_verification_ok{stream="main"}': 1,
    holdpoint_dead_letters_total: 1,
  })
  const samples = samplesOf(await scrape())
  expect(samples['holdpoint_oldest_action_seconds{status="pending_approval"}']).toBeGreaterThan(1)
  expect(samples['holdpoint_unclaimed_seconds{agent="bot"}']).toBeGreaterThan(1)
  expect(samples['holdpoint_delivery_failures_total{channel="onApprovalRequest"}']).toBeGreaterThan(0)
  const { actionId } = action
  expect(linesOf(first.logged)).toContainEqual(
    expect.objectContaining({
      event: 'execution_unknown',
      level: 'warn',
      service: 'action-ledger',
      actionId,
      traceId: `00000000${actionId.slice(-24)}`,
    }),
  )
})

test('the gate exposes every metric that the rules, the dashboard and the manual name, and the manual has all', async () => {
  const text = await scrape()
  const namesIn = (source) => [...new Set(source.match(/\b(holdpoint|process|nodejs)_[a-z_\d]+\b/g))]
  const exposed = Object.keys(samplesOf(text)).map((series) => series.replace(/\{.*/, ''))
  const queried = namesIn(read('deploy/monitoring/alerts.yml') + read('deploy/monitoring/dashboard.json'))
  expect(queried.length).toBeGreaterThan(20)
  expect(queried.filter((name) => !exposed.includes(name))).toEqual([])

  const declared = [...text.matchAll(/^# TYPE (holdpoint_\w+)/gm)].map(([, name]) => name)
  const documented = namesIn(read('docs/monitoring.md')).filter((name: string) => name.startsWith('holdpoint_'))
  expect(documented.sort()).toEqual(declared.sort())
})

test('a request links to its caller’s trace, and another agent leaves no span', async () => {
  const post = (traceparent) =>
    gate.http('POST', '/v1/actions', { token: gate.token('agent', 'bot'), body: refund(20), headers: { traceparent } })
  const caller = { traceId: 'ab'.repeat(16), spanId: 'cd'.repeat(8) }
  const linked = (await post(`00-${caller.traceId}-${caller.spanId}-01`)).body.action.actionId
  await gate.http('GET', `/v1/actions/${linked}`, { token: gate.token('agent', 'other') })
  const unlinked = (await post(PRIVATE)).body.action.actionId
  const request = (actionId) => eventually(() => traceOf(actionId).find(({ name }) => name === 'POST /v1/actions'))
  expect((await request(linked)).links).toMatchObject([caller])
  expect((await request(unlinked)).links).toBeUndefined()
  expect(new Set(traceOf(linked).map(({ name }) => name))).toEqual(
    new Set(['POST /v1/actions', 'prepare', 'ledger plan']),
  )
})

test('one trace follows an action across a restart, through which a service is alive and not ready', async () => {
  const replica = gate.spawn(['serve', 'policy', '--json'], { NATS_URL: gate.natsUrl, HOLDPOINT_METRICS_SECRET: '' })
  gate.clients.push({ close: () => gate.kill(replica) })
  await gate.ready(replica)
  expect((await get(replica, '/readyz'))[0]).toBe(200)
  expect(await get(replica, '/metrics', SECRET)).toEqual([403, expect.stringContaining('HOLDPOINT_METRICS_SECRET')])

  const actionId = await park()
  await dana.resolveActionApproval(actionId, { decision: 'approved' })
  await bot.continueAction(actionId, async () => {
    await gate.signal(first, 'SIGTERM')
    await eventually(async () => (await get(replica, '/readyz'))[0] === 503)
    expect((await get(replica, '/healthz'))[0]).toBe(200)
    await gate.start()
    return PRIVATE
  })
  await eventually(async () => (await get(replica, '/readyz'))[0] === 200)

  const named = (wanted) => eventually(() => traceOf(actionId).find(({ name }) => name === wanted))
  const [root, wait, execution] = await Promise.all(['action', 'wait', 'execution', 'outcome'].map(named))
  const { items: receipts } = await bot.receipts({ actionId })
  const at = (wanted) => Date.parse(receipts.find(({ type }) => type === wanted).at)
  expect(wait).toMatchObject({ startMs: at('approval.requested'), endMs: at('approval.resolved') })
  expect(execution).toMatchObject({ startMs: at('capability.consumed'), endMs: at('execution.succeeded') })
  expect(root).toMatchObject({
    path: '/v1/traces',
    startMs: at('action.planned'),
    endMs: at('execution.succeeded'),
    resource: { 'deployment.environment.name': 'test' },
    attributes: { 'holdpoint.action.id': actionId, 'holdpoint.action.status': 'succeeded' },
  })
  const others = traceOf(actionId).filter((span) => span !== root)
  expect([root.parentSpanId, ...new Set(others.map((span) => span.parentSpanId))]).toEqual([undefined, root.spanId])
  expect(others.map(({ resource }) => resource['service.name'])).toEqual(
    expect.arrayContaining(
      ['policy', 'action-ledger', 'approval-broker', 'capability-executor'].map((name) => `holdpoint-${name}`),
    ),
  )
})

test('every line of the log has one shape, and tells of the start, the lead and the drain', () => {
  const lines = linesOf(first.logged)
  for (const line of lines) {
    expect(line).toMatchObject({
      level: expect.stringMatching(/^(info|warn|error)$/),
      time: new Date(line.time).toISOString(),
      service: expect.any(String),
      msg: expect.any(String),
    })
  }
  expect(first.logged).not.toMatch(/"service".*"service"/)
  const life = ['lead_taken', 'ready', 'draining', 'lead_ended', 'stopped']
  expect([...new Set(lines.map(({ event }) => event))].filter((event) => life.includes(event))).toEqual(life)
})

test('no input, result, capability or token is in a span, a metric or a log', async () => {
  const everything = [JSON.stringify(receiver.spans), await scrape(), first.logged, gate.process.logged].join()
  for (const secret of [PRIVATE, SECRET, 'cap.act_', gate.token('agent', 'bot').slice(0, 12)])
    expect(everything).not.toContain(secret)
})

test.each([
  ['port_in_use', '--admin-port', () => ['--admin-port', new URL(gate.url).port], {}],
  ['usage', 'HOLDPOINT_METRICS_SECRET', () => [], { HOLDPOINT_METRICS_SECRET: 'short' }],
  ['usage', '--admin-host', () => ['--admin-host', ''], {}],
])('a process halts with %s, naming %s, in one line of its log', async (code, cause, args, env) => {
  const { code: exit, stderr } = await gate.cli(['serve', 'policy', '--json', ...args()], { env })
  const error = { code, message: expect.stringContaining(cause) }
  expect([exit, linesOf(stderr)]).toMatchObject([1, [{ level: 'fatal', service: 'policy', event: 'halted', error }]])
})
