import type { Pending } from '#protocol'
import { isWithinTenant, whyNoVote } from './access.js'
import type { CommandOf, Refusal, Ruling, Voting } from './commands.js'
import type { Ballot, Event } from './events.js'
import { grantStanding } from './standing.js'
import { isSamePerson, type ActionState, type CastVote, type Terms } from './state.js'
import { MAY_HAVE_RUN, withWarning } from './warning.js'

const MAX_EDITS = 10

export function requestApproval(actionId: string, round: number, terms: Terms): Event {
  return { type: 'approval.requested', data: { approvalId: `apr${actionId.slice('act'.length)}_${round}`, ...terms } }
}

/** When people resolved the approval, if they have. */
export function decidedAt({ approval }: ActionState): string | undefined {
  const last = approval?.votes.at(-1)
  return last && !last.standing && (last.decision === 'denied' || approval!.votes.length >= approval!.quorum)
    ? last.at
    : undefined
}

export function vote(action: ActionState, command: CommandOf<'vote'>, now: string): Ruling {
  const obstacle = whyNotNow(action, command)
  if (obstacle) return obstacle
  const { ballot, standing } = command
  const granted = standing && grantStanding(action, ballot, standing, now)
  if (granted?.refusal) return granted
  return { events: [...count(action, ballot), ...(granted?.events ?? [])] }
}

/** One denial ends it. Until then every vote is an approval, each by a different person. */
export function count({ approval }: ActionState, ballot: Ballot): Event[] {
  const { approvalId, votes, quorum } = approval!
  const isDenial = ballot.decision === 'denied'
  const isTheirs = ({ approver, marks }: CastVote): boolean =>
    isSamePerson(approver, ballot.approver) || marks?.some((mark) => ballot.marks?.includes(mark)) === true
  if (!isDenial && votes.some(isTheirs)) return []
  const type = isDenial || votes.length + 1 >= quorum ? 'approval.resolved' : 'approval.voted'
  return [{ type, data: { approvalId, ...ballot } }]
}

/** Replaces the input, and opens a new approval on the terms that the new input earns. Earlier votes were for the old one. */
export function edit(action: ActionState, command: CommandOf<'edit'>): Ruling {
  const { actionId, plan, approval, edits = [] } = action
  const { ballot, revision } = command
  const obstacle = whyNotNow(action, command)
  if (obstacle) return obstacle
  if (plan.run)
    return { refusal: { code: 'forbidden', message: "A run's steps are pinned, so its input cannot be edited" } }
  if (edits.length >= MAX_EDITS)
    return { refusal: { code: 'limit_reached', message: `An action can be edited ${MAX_EDITS} times` } }
  if (!revision) return { needsClearance: true }
  // The list of what changed was made against this input.
  if (revision.previousHash !== plan.inputHash) return { refusal: stale(action) }

  const { policy, terms, ...change } = revision
  const { approver: by, via, relay, tokenId, callId } = ballot
  return {
    events: [
      { type: 'action.edited', data: { by, via, relay, tokenId, callId, ...change } },
      { type: 'policy.decision', data: plan.inDoubt ? withWarning(policy) : policy },
      // An input that needs no approval has the editor's all the same.
      requestApproval(
        actionId,
        (plan.epoch ?? 0) + edits.length + 2,
        terms ?? { approvers: approval!.approvers, quorum: 1 },
      ),
    ],
    next: (edited) => (whyNoVote(command.voter, edited) ? [] : count(edited, ballot)),
  }
}

/** What stands between this person and a vote. An empty ruling is a retry of a vote that has already counted. */
function whyNotNow(action: ActionState, { voter, ballot, approvalId, tenant }: Voting): Ruling | undefined {
  const { approval, edits } = action
  if (!isWithinTenant(tenant, action))
    return { refusal: { code: 'forbidden', message: 'This token is for another tenant' } }
  const isTheirs = (by: string, callId: string): boolean => callId === ballot.callId && by === ballot.approver
  if (edits?.some(({ by, callId }) => isTheirs(by, callId))) return {}
  if (
    approval?.votes.some(({ approver, callId, decision }) => isTheirs(approver, callId) && decision === ballot.decision)
  )
    return {}

  const objection = whyNoVote(voter, action)
  if (objection) return { refusal: { code: 'forbidden', message: objection } }
  if (action.status !== 'pending_approval') return { refusal: alreadyDecided(action) }
  const isCurrent =
    approvalId === undefined ? edits === undefined && !action.plan.inDoubt : approvalId === approval!.approvalId
  return isCurrent ? undefined : { refusal: stale(action) }
}

function stale({ actionId, approval, edits, plan }: ActionState): Refusal {
  const { approvalId } = approval!
  const lead = edits ? `${edits.at(-1)!.by} has edited the input. Review it again` : 'That is not the open approval'
  return {
    code: 'approval_stale',
    actionId,
    approvalId,
    message: `${plan.inDoubt ? `${MAY_HAVE_RUN} ` : ''}${lead}, and vote on ${approvalId}`,
  }
}

function alreadyDecided({ actionId, status, approval, ending }: ActionState): Refusal {
  const details = { code: 'already_decided', actionId, actionStatus: status } as const
  if (status === 'expired') return { ...details, message: 'The action has expired' }
  if (ending?.supersededBy) return { ...details, message: `The action was superseded by ${ending.supersededBy}` }
  const wasStopped = status === 'cancelled' || status === 'denied'
  const by = wasStopped ? ending!.by : approval!.votes.map(({ approver }) => approver).join(' and ')
  return { ...details, by, message: `The action was already ${wasStopped ? status : 'approved'} by ${by}` }
}

/** What its agent is told of an action that waits for people. */
export function pendingOf({ actionId, approval, expiresAt, policy }: ActionState): Pending {
  return { status: 'pending_approval', actionId, approvalId: approval!.approvalId, expiresAt, reason: policy.reason }
}
