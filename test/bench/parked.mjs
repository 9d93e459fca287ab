// What a million parked actions cost, against a few. See docs/performance.md.
import { execFileSync } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { throughSdk } from './clients.mjs'
import { forms, request } from './gate.mjs'
import { measure, median, medianMs } from './measure.mjs'
import { printTable } from './table.mjs'
import { cpuMsDuring, usage } from './usage.mjs'

const { values: options } = parseArgs({
  options: {
    count: { type: 'string', default: '1000000' },
    form: { type: 'string', default: 'embedded' },
    'skip-expiry': { type: 'boolean' },
  },
})
const COUNT = Number(options.count)
const [IDLE_SPANS, IDLE_SPAN_MS] = [7, 4000]
const TURNS = 12
const PATIENT_MS = 60_000

const gate = new forms[options.form]()
const figures = {}
const record = (name, size, value) => {
  console.error(`${name}, ${size}: ${value}`)
  ;(figures[name] ??= {})[size] = value
}
let agent, approver, parked, expireFrom

async function connect() {
  agent = await gate.connect('agent', 'bench', 'nats', PATIENT_MS)
  approver = await gate.connect('approver', 'dana', 'nats', PATIENT_MS)
}

const settle = () => agent.listActions({ limit: 1 })
const firstPending = (limit) => approver.listActions({ status: 'pending_approval', limit })

async function parkUpTo(count) {
  const startedAt = performance.now()
  const from = parked
  const park = async () => {
    while (parked < count) {
      const expiresInMs = expireFrom && Math.max(1, Math.round(expireFrom + (60_000 * parked) / count - Date.now()))
      parked++
      await agent.prepareAction({ expiresInMs, ...request('refund.large') })
    }
  }
  await Promise.all(Array.from({ length: 256 }, park))
  await settle()
  return ((count - from) * 1000) / (performance.now() - startedAt)
}

/** Against an empty gate, in turns of a second, since the machine's speed drifts. Both start afresh. */
async function roundTrips(size) {
  const empty = new forms[options.form]()
  try {
    await empty.up()
    const sides = []
    for (const [name, each] of Object.entries({ Few: empty, [size]: gate })) {
      const [{ approval }, reader] = [await throughSdk(each, 'nats'), await each.connect('agent', 'bench')]
      const rate = async (seconds) =>
        (await measure(approval, { inFlight: 256, seconds, settle: () => reader.listActions({ limit: 1 }) })).perSecond
      await rate(5)
      sides.push({ name, rate, total: 0 })
    }
    for (let turn = 0; turn < TURNS; turn++) for (const side of sides) side.total += await side.rate(1)
    for (const { name, total } of sides) record('Approvals a second', name, Math.round(total / TURNS))
  } finally {
    await empty.dispose()
  }
}

/** Verification gives way to a load and catches up after it. That is a cost of the load, and not of what is parked. */
async function untilQuiet() {
  const startedAt = performance.now()
  while ((await coresDuring(2000)) > 0.1);
  return Math.round((performance.now() - startedAt) / 1000)
}

async function coresDuring(ms) {
  const cpuMs = await cpuMsDuring(gate, () => sleep(ms))
  return Object.values(cpuMs).reduce((sum, each) => sum + each, 0) / ms
}

/** The median leaves out the one long collection with which V8 gives memory back, some time after a process falls idle. */
async function atRest(size, when) {
  await untilQuiet()
  const cores = []
  while (cores.length < IDLE_SPANS) cores.push(await coresDuring(IDLE_SPAN_MS))
  record(`Idle CPU ${when}, all processes (cores)`, size, median(cores).toFixed(3))
  for (const [part, { megabytes }] of Object.entries(usage(gate)))
    record(`Memory ${when}: ${part} (MB)`, size, megabytes)
}

async function listAndRestart(size) {
  record('First page of the pending list (ms)', size, await medianMs((start) => (start(), firstPending(50)), 20))
  record('`kill -9` to a parked action executed (ms)', size, await restart(false))
  if (options.form === 'embedded') record('The same, with nats-server killed too (ms)', size, await restart(true))
}

async function restart(killsNats) {
  const { actionId } = (await firstPending(1)).items[0]
  const tokens = [gate.token('agent', 'bench'), gate.token('approver', 'dana')]
  const killedAt = performance.now()
  const stopped = killsNats && gate.parts()['nats-server']
  if (stopped) process.kill(stopped, 'SIGSTOP')
  await gate.down('SIGKILL')
  if (stopped) process.kill(stopped, 'SIGKILL')
  await gate.up()
  ;[agent, approver] = await Promise.all(tokens.map((token) => gate.connectWith(token, 'nats', PATIENT_MS)))
  await approver.resolveActionApproval(actionId, { decision: 'approved' })
  await agent.continueAction(actionId, () => {})
  return Math.round(performance.now() - killedAt)
}

const diskBytes = () =>
  gate.folders().map((path) => 1024 * parseInt(execFileSync('du', ['-sk', path], { encoding: 'utf8' })))

/** They all expire within one minute, while 16 round trips stay in flight. */
async function expiry(size) {
  const { approval } = await throughSdk(gate, 'nats')
  const before = await measure(approval, { inFlight: 16, seconds: 3, settle })
  if (Date.now() > expireFrom) console.error('The machine was slower than expected: they began to expire too soon.')
  await sleep(Math.max(0, expireFrom - Date.now()))
  const during = []
  const since = new Date(expireFrom - lifetimeMs).toISOString()
  const isLeft = async () => (await agent.listActions({ status: 'pending_approval', since, limit: 1 })).items.length > 0
  do during.push(await measure(approval, { inFlight: 16, seconds: 5, settle() {} }))
  while (await isLeft())
  record('From the first deadline until all have expired (s)', size, Math.round((Date.now() - expireFrom) / 1000))
  record('Approvals a second before that, 16 in flight', size, before.perSecond)
  record('The same meanwhile, in the slowest 5 s', size, Math.min(...during.map(({ perSecond }) => perSecond)))
  record('Their worst 99th percentile (ms)', size, Math.max(...during.map(({ p99Ms }) => p99Ms)))
}

let lifetimeMs
try {
  await gate.up()
  await connect()
  parked = 0
  await parkUpTo(1000)
  await listAndRestart('Few')
  const perSecond = await parkUpTo(10_000)
  await atRest('Few', 'after the load')
  await listAndRestart('Restarted')
  await atRest('Few', 'after a restart')

  const many = COUNT.toLocaleString('en')
  const emptier = diskBytes()
  lifetimeMs = Math.round((1300 * COUNT) / perSecond) + 200_000
  expireFrom = Date.now() + lifetimeMs
  record('Parked a second', many, Math.round(await parkUpTo(COUNT)))
  const [nats, postgres] = diskBytes().map((bytes, index) => Math.round((bytes - emptier[index]) / (COUNT - 10_000)))
  record('Disk for each action: JetStream (bytes)', many, nats)
  record('Disk for each action: PostgreSQL (bytes)', many, postgres)
  record('From then until the gate is quiet (s)', many, await untilQuiet())
  await atRest(many, 'after the load')
  await listAndRestart(many)
  await atRest(many, 'after a restart')
  await roundTrips(many)
  if (!options['skip-expiry']) await expiry(many)
  printTable(
    ['', 'Few', many],
    Object.entries(figures).map(([name, sizes]) => [name, sizes.Few, sizes[many]]),
  )
} finally {
  await gate.dispose()
}
