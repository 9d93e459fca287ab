import { isWithinTenant, whyNoVote } from './access.js'
import type { CommandOf, Ruling } from './commands.js'
import { deliveryDueAt } from './deadlines.js'
import { later, type ActionState } from './state.js'

const MAX_DELIVERY_BACKOFF_MS = 3_600_000

export function vote(action: ActionState, { voter, ballot, approvalId, tenant }: CommandOf<'vote'>): Ruling {
  const { approval } = action
  const objection = isWithinTenant(tenant, action) ? whyNoVote(voter, action) : 'This token is for another tenant'
  if (objection || !approval) return { refusal: { code: 'forbidden', message: objection! } }

  const earlier = approval.votes.filter(({ approver }) => approver === ballot.approver)
  const repeats = earlier.filter(({ decision }) => decision === ballot.decision)
  if (repeats.some(({ callId }) => callId === ballot.callId)) return {}
  if (action.status !== 'pending_approval') return alreadyDecided(action)
  if (approvalId !== undefined && approvalId !== approval.approvalId) {
    return {
      refusal: { code: 'approval_stale', message: `The open approval is ${approval.approvalId}, not ${approvalId}` },
    }
  }
  if (repeats.length > 0) return {}

  // One denial ends it. Until then every vote is an approval, each by a different person.
  const resolves = ballot.decision === 'denied' || approval.votes.length + 1 >= approval.quorum
  const data = { approvalId: approval.approvalId, ...ballot }
  return { events: [{ type: resolves ? 'approval.resolved' : 'approval.voted', data }] }
}

function alreadyDecided({ actionId, status, approval, ending }: ActionState): Ruling {
  const wasStopped = status === 'cancelled' || status === 'denied'
  const by = wasStopped ? ending!.by : approval!.votes.map(({ approver }) => approver).join(' and ')
  const details = { code: 'already_decided', actionId, actionStatus: status } as const
  if (status === 'expired') return { refusal: { ...details, message: 'The action has expired' } }
  return { refusal: { ...details, by, message: `The action was already ${wasStopped ? status : 'approved'} by ${by}` } }
}

export function recordDelivery(action: ActionState, command: CommandOf<'delivered'>, now: string): Ruling {
  const { approvalId, failures, code } = command
  const isCurrent = action.approval?.approvalId === approvalId && action.approval.delivery?.failures === failures
  if (!isCurrent || deliveryDueAt(action) === undefined) return {}
  if (code === undefined) return { events: [{ type: 'approval.delivered', data: { approvalId } }] }
  const retryAt = later(now, Math.min(1000 * 2 ** failures, MAX_DELIVERY_BACKOFF_MS))
  return { events: [{ type: 'approval.delivery_failed', data: { approvalId, code, retryAt } }] }
}
