// Whatever reads many actions: lists, the inbox, export, verification, and the rebuild of the read model.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { Tickets } from '#keys'
import { medianMs } from '../measure.mjs'
import { figure, ms, report, ratio, timeMs } from './report.mjs'
import { request, times, WideGate } from './wide-gate.mjs'

const FEW = 1000

/** Half are left waiting for dana and half have succeeded, among 1,000 users and 100 tenants. */
function fill(agent, count) {
  return times(count, 256, (index) => {
    const named = { user: `user-${index % 1000}`, tenant: `tenant-${index % 100}`, resource: `order-${index}` }
    if (index % 2) return agent.prepareAction({ ...request('refund.large'), ...named })
    return agent.run({ ...request('refund.small'), ...named }, () => 'ok')
  })
}

async function inboxOf(gate, name) {
  const ticket = new Tickets(gate.tokenKey).issue('link', { name })
  const form = { method: 'POST', body: new URLSearchParams({ ticket }), headers: { origin: gate.url } }
  const { headers } = await fetch(`${gate.url}/inbox/sign-in/link`, { ...form, redirect: 'manual' })
  const cookie = headers.get('set-cookie').split(';')[0]
  return (path) => async () => {
    const page = await fetch(`${gate.url}/inbox${path}`, { headers: { cookie }, redirect: 'manual' })
    if (!page.ok) throw new Error(`The page ${path} gave ${page.status}`)
    await page.text()
  }
}

/** A filter that matches one action is given the oldest, which is the last that a list comes to. */
async function readsOf(gate) {
  const [operator, rare, lee] = await Promise.all([
    gate.connect('operator', 'bench'),
    gate.connect('agent', 'rare'),
    gate.connect('approver', 'lee'),
  ])
  const oldest = { ...request('contract.sign', {}, 'needle'), tenant: 'needle', resource: 'needle' }
  const { actionId } = await rare.prepareAction(oldest)
  const { inputHash } = await rare.getAction(actionId)
  const list = (filter) => () => operator.listActions(filter)
  const [danas, lees] = [await inboxOf(gate, 'dana'), await inboxOf(gate, 'lee')]
  return {
    'The first page of all actions': list({}),
    'Of the pending ones': list({ status: 'pending_approval' }),
    'Of the succeeded ones': list({ status: 'succeeded' }),
    'Of one user in 1,000': list({ user: 'user-1' }),
    'The one action of a user': list({ user: 'needle' }),
    'Of a tool': list({ tool: 'contract.sign' }),
    'Of a resource': list({ resource: 'needle' }),
    'Of an input hash': list({ inputHash }),
    'Of an agent': () => rare.listActions(),
    'Of an approver': () => lee.listActions(),
    'Inbox: the list': danas(''),
    'Inbox: the list of an approver with one request': lees(''),
    'Inbox: one action': lees(`/actions/${actionId}`),
    'Inbox: history': danas('/history'),
    'Inbox: a search with many matches': danas('?search=refund'),
    'Inbox: a search with none': danas('?search=nothing'),
    'Inbox: the chart, not cached': danas('/trends'),
  }
}

async function timeReads(reads) {
  const timings = []
  for (const [name, read] of Object.entries(reads))
    timings.push(await medianMs((start) => (start(), read()), name.endsWith('not cached') ? 1 : 5))
  return timings
}

async function exportAll(gate) {
  const child = spawn(process.execPath, [...gate.command, 'receipts', 'export'], {
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  if ((await once(child, 'exit'))[0] !== 0) throw new Error('The export failed')
}

/** A list is answered only once the read model is whole. */
async function restart(gate) {
  await gate.up()
  await (await gate.connect('operator', 'bench')).listActions({ limit: 1 })
}

export function backlog({ actions }) {
  return WideGate.use({}, async (gate) => {
    const reads = await readsOf(gate)
    const agent = await gate.connect('agent', 'bench')
    await fill(agent, FEW)
    await timeReads(reads)
    const few = await timeReads(reads)
    const writeMs = await timeMs(() => fill(agent, actions - FEW).then(() => agent.listActions({ limit: 1 })))
    const many = await timeReads(reads)
    report('Lists and the inbox', [
      ['', `${figure(FEW)} actions`, `${figure(actions)} actions`, 'Ratio'],
      ...Object.keys(reads).map((name, at) => [name, ms(few[at]), ms(many[at]), ratio(many[at], few[at])]),
    ])

    const auditor = await gate.connect('auditor', 'bench')
    let receipts
    const verifyMs = await timeMs(async () => ({ receipts } = await auditor.verifyDurableReceipts()))
    const exportMs = await timeMs(() => exportAll(gate))
    await gate.down()
    const warmMs = await timeMs(() => restart(gate))
    await gate.down()
    rmSync(join(gate.data, 'postgres'), { recursive: true })
    const rebuildMs = await timeMs(() => restart(gate))
    const row = (name, took) => [name, ms(took), figure((receipts / took) * 1000), ratio(writeMs, took)]
    report(`The whole log: ${figure(receipts)} receipts`, [
      ['', 'Time', 'Receipts a second', 'Against writing'],
      row('Writing it', writeMs),
      row('`receipts export`', exportMs),
      row('Verification by the gate', verifyMs),
      row('A start that rebuilds the read model', rebuildMs),
      ['A start that does not', ms(warmMs), '', ''],
    ])
  })
}
