import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from '@jest/globals'
import { refund } from '../support/gate.js'

export const APPROVED = { decision: 'approved' }

/** The longest that the SDK retries a call: enough to outlast a restart on a busy machine. */
export const PATIENT = { timeoutMs: 60_000 }

export const EIGHT_RECEIPTS = [
  'action.planned',
  'policy.decision',
  'approval.requested',
  'approval.resolved',
  'capability.issued',
  'capability.consumed',
  'execution.started',
  'execution.succeeded',
]

/** A prelude for a configuration. `knobs()` gives what `turn` last set, and `jot(value)` leaves a note for `notes`. */
export const WIRING = `
import { appendFileSync, existsSync, readFileSync } from 'node:fs'
const knobs = () => (existsSync('knobs.json') ? JSON.parse(readFileSync('knobs.json', 'utf8')) : {})
const jot = (value) => appendFileSync('notes.jsonl', JSON.stringify(value) + '\\n')
const never = () => new Promise(() => {})
`

export function turn(gate, knobs) {
  writeFileSync(join(gate.folder, 'knobs.draft'), JSON.stringify(knobs))
  renameSync(join(gate.folder, 'knobs.draft'), join(gate.folder, 'knobs.json'))
}

export function notes(gate, actionId) {
  const file = join(gate.folder, 'notes.jsonl')
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []
  return lines.map((line) => JSON.parse(line)).filter((note) => note.actionId === actionId)
}

/** Plans an action that has to wait, and gives its id. */
export async function park(agent, request = refund(200)) {
  const { status, actionId } = await agent.prepareAction(request)
  expect(status).toBe('pending_approval')
  return actionId
}

export async function parkApproved(agent, approver, request = refund(200)) {
  const actionId = await park(agent, request)
  await approver.resolveActionApproval(actionId, APPROVED)
  return actionId
}

export async function statusOf(client, actionId) {
  return (await client.getAction(actionId)).status
}

export async function typesOf(client, actionId) {
  return (await client.receipts({ actionId })).items.map(({ type }) => type)
}

/** The whole log as text. Reading it sends no command to any ledger. */
export async function exportOf(gate) {
  const token = gate.token('auditor', 'audit')
  let text = ''
  for (let page = { cursor: '', more: true }; page.more; text += page.lines) {
    const answer = await gate.http('GET', `/v1/receipts/export${page.cursor && `?cursor=${page.cursor}`}`, { token })
    expect(answer.status).toBe(200)
    page = answer.body
  }
  return text
}

export async function logOf(gate) {
  return (await exportOf(gate))
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
}

export function times(count, make) {
  return Array.from({ length: count }, (_, index) => make(index))
}
