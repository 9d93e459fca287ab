// The round trip, with one thing changed at a time.
import { randomBytes, randomUUID } from 'node:crypto'
import { support } from '../gate.mjs'
import { measure } from '../measure.mjs'
import { figure, ms, report, ratio } from './report.mjs'
import { request, WideGate } from './wide-gate.mjs'

const USERS = 50_000
const note = randomBytes(150_000).toString('base64')
const lines = Array.from({ length: 4400 }, (_, index) => ({ sku: `SKU-${1e5 + index}`, count: 2, price: 19.99 }))
let turn = 0
const nextUser = () => `user-${turn++ % USERS}`

const usual = { name: '100 bytes, 5 rules, one user, no key' }
/** `make` gives the request for a tool, `allowed` is the tool of the allowed call, and `shape` needs a gate of its own. */
const variants = {
  inputs: [
    { name: 'An idempotency key', make: (tool) => ({ ...request(tool), idempotencyKey: randomUUID() }) },
    { name: '200 KB in one string', make: (tool) => request(tool, { note }), inFlight: 16 },
    { name: '200 KB in 13,000 fields', make: (tool) => request(tool, { lines }), inFlight: 16 },
  ],
  rules: [
    { name: '1,000 rules, on as many tools', shape: { rules: 'spread' } },
    { name: '1,000 rules, all tried for each call', shape: { rules: 'stacked' } },
    {
      name: '1,000 wildcards, and a new tool for each allowed call',
      shape: { rules: 'wildcards' },
      allowed: () => `refund.${randomUUID()}`,
    },
  ],
  users: [
    { name: 'One user, with a budget', allowed: () => 'refund.budgeted' },
    {
      name: '50,000 users, with budgets',
      make: (tool) => request(tool, {}, nextUser()),
      allowed: () => 'refund.budgeted',
    },
    {
      name: '50,000 users, each listed for the agent',
      shape: { users: USERS },
      make: (tool) => request(tool, {}, nextUser()),
    },
    {
      name: '50,000 approvers in 10,000 tenants, with five to be mailed in an hour',
      shape: { approvers: USERS },
      make: (tool) => ({ ...request(tool), tenant: `tenant-${turn++ % (USERS / 5)}` }),
    },
  ],
}

async function timerOn(gate, seconds) {
  const agent = await gate.connect('agent', 'bench')
  const approver = await gate.connect('approver', 'dana')
  const settle = () => agent.listActions({ limit: 1 })

  async function time({ name, make = request, allowed = () => 'refund.small', inFlight = 256 }) {
    const approval = async () => {
      const { actionId } = await agent.prepareAction(make('refund.large'))
      await approver.resolveActionApproval(actionId, { decision: 'approved' })
      return agent.continueAction(actionId, () => 'ok')
    }
    const rates = []
    for (const roundTrip of [approval, () => agent.run(make(allowed()), () => 'ok')]) {
      let count = 0
      const before = gate.cpuMs()
      const { perSecond } = await measure(() => (count++, roundTrip()), { inFlight, seconds, settle })
      rates.push({ perSecond, cpuMs: (gate.cpuMs() - before) / count })
    }
    return { name, rates, startedInMs: gate.startedInMs }
  }
  // Warms the gate up.
  await time(usual)
  return time
}

export async function roundTrips({ seconds, sections }) {
  const chosen = sections.flatMap((section) => variants[section] ?? [])
  const results = new Map()
  await WideGate.use({}, async (gate) => {
    const time = await timerOn(gate, seconds)
    for (const variant of [usual, ...chosen]) if (!variant.shape) results.set(variant, await time(variant))
  })
  for (const variant of chosen.filter(({ shape }) => shape)) {
    const smtp = variant.shape.approvers && (await (await support('smtp')).TestSmtp.start())
    const shape = { ...variant.shape, channels: smtp && { email: { url: smtp.url, from: 'gate@example.com' } } }
    const time = async (gate) => (await timerOn(gate, seconds))(variant)
    results.set(variant, await WideGate.use(shape, time).finally(() => smtp?.stop()))
  }

  const baseline = results.get(usual).rates
  const rows = [usual, ...chosen].map((variant) => {
    const { name, rates, startedInMs } = results.get(variant)
    const cells = rates.flatMap(({ perSecond, cpuMs }, index) => [
      `${figure(perSecond)} (${ratio(perSecond, baseline[index].perSecond)})`,
      ms(cpuMs),
    ])
    return [name, ...cells, variant.shape || variant === usual ? ms(startedInMs) : '']
  })
  const cpu = 'CPU for each'
  report('Round trips', [['', 'Approvals a second', cpu, 'Allowed calls a second', cpu, 'Start-up'], ...rows])
}
