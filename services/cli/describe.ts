import { clip, formatBytes, type Action, type Receipt, type Standing } from '#protocol'
import { chainOf, credentialOf } from '#review'
import { relative, table, visible } from './output.js'

export function describePending(actions: Action[]): string {
  const rows = actions.map(({ actionId, tool, user, summary, approval, expiresAt }) => {
    const progress = approval!.quorum > 1 ? ` (${approval!.votes.length} of ${approval!.quorum})` : ''
    return [
      actionId,
      clip(tool, 40),
      clip(user, 30),
      `${approval!.approvers?.join(', ') ?? 'anyone'}${progress}`,
      relative(expiresAt),
      clip(summary ?? '', 80),
    ]
  })
  return table([['ACTION', 'TOOL', 'USER', 'APPROVERS', 'EXPIRES', 'SUMMARY'], ...rows])
}

export function describeList(actions: Action[]): string {
  const rows = actions.map(({ actionId, status, tool, user, agent, createdAt }) => [
    actionId,
    status,
    clip(tool, 40),
    clip(user, 30),
    agent,
    relative(createdAt),
  ])
  return table([['ACTION', 'STATUS', 'TOOL', 'USER', 'AGENT', 'PLANNED'], ...rows])
}

function describeStanding({ by, uses, maxUses, upTo, expiresAt, revokedBy }: Standing): string {
  const ceilings = Object.entries(upTo).map(([field, ceiling]) => `, ${field} up to ${ceiling}`)
  return `by ${by}: ${uses} of ${maxUses} used${ceilings.join('')}, ${revokedBy ? `revoked by ${revokedBy}` : `ends ${relative(expiresAt)}`}`
}

export function describeStandings(actions: Action[]): string {
  const rows = actions.map(({ actionId, tool, user, standing }) => [
    actionId,
    clip(tool, 40),
    clip(user, 30),
    describeStanding(standing!),
  ])
  return table([['GIVEN ON', 'TOOL', 'USER', 'STANDING APPROVAL'], ...rows])
}

function describeReceipts(receipts: Receipt[]): string {
  return table([
    ['SEQ', 'AT', 'TYPE', 'HASH'],
    ...receipts.map(({ seq, at, type, hash }) => [seq, at, type, hash.slice(0, 12)]),
  ])
}

export function describeAction(action: Action & { receipts: Receipt[] }): string {
  const { policy, approval, input, receipts } = action
  const because = (reason?: string): string => (reason ? `: ${reason}` : '')
  const fields = [
    ['Action', action.actionId],
    ['Status', `${action.status}${action.by ? ` by ${action.by}` : ''}${because(action.reason)}`],
    ['Tool', action.tool],
    [
      'Summary',
      input !== undefined && JSON.stringify(input).startsWith(action.summary!.slice(0, -1))
        ? undefined
        : action.summary,
    ],
    ['Agent', chainOf(action)],
    ['Credential', credentialOf(action)],
    ['Observed', action.observed && `policy would ${action.observed.effect}`],
    ['User', action.user],
    ['Tenant', action.tenant],
    ['Resource', action.resource],
    ['Policy', `${policy.effect}${policy.rule ? ` by rule ${policy.rule}` : ''}${because(policy.reason)}`],
    ['Approvers', approval && `${approval.quorum} of ${approval.approvers?.join(', ') ?? 'any'}`],
    ...(approval?.votes ?? []).map(({ decision, approver, via, relay, reason }) => [
      'Vote',
      `${decision} by ${approver} via ${via}${relay ? ` (${relay})` : ''}${because(reason)}`,
    ]),
    ...[approval?.deliveries ?? [], action.callback ?? []]
      .flat()
      .map(({ kind, via, to, status, code, dueAt }) => [
        'Delivery',
        `${kind} by ${via}${to ? ` to ${to}` : ''}: ${status}${code ? ` (${code})` : ''}${dueAt && status !== 'sent' ? `, due ${relative(dueAt)}` : ''}`,
      ]),
    ...(action.edits ?? []).map(({ by, changed }) => ['Edit', `${by} changed ${changed.join(', ')}`]),
    ['Approval', action.status === 'pending_approval' ? action.approvalId : undefined],
    ['Standing', action.standing && describeStanding(action.standing)],
    ['Reference', action.reference],
    ['Recorded', action.recorded && JSON.stringify(action.recorded)],
    ['Planned', `${action.createdAt} (${relative(action.createdAt)})`],
    [
      'Expires',
      action.status === 'pending_approval' || action.status === 'approved'
        ? `${action.expiresAt} (${relative(action.expiresAt)})`
        : undefined,
    ],
    ['Input hash', action.inputHash],
    ['Checkpoint', action.checkpoint && `${formatBytes(action.checkpoint.bytes)}, SHA-256 ${action.checkpoint.digest}`],
  ]
  const shownInput = input === undefined ? [] : [`Input\n${JSON.stringify(input, null, 2)}`]
  return [table(fields.filter(([, value]) => value !== undefined)), ...shownInput, describeReceipts(receipts)].join(
    '\n\n',
  )
}

/** What became of a vote, a cancellation or a settlement. */
export function describeOutcome({ actionId, status, approval, tool }: Action): string {
  const waiting = `has ${approval?.votes.length} of ${approval?.quorum} approvals, and still waits`
  return `${actionId} (${visible(tool)}) ${status === 'pending_approval' ? waiting : `is now ${status}`}.`
}
