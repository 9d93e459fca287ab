import type { EventData, Recorded } from './events.js'
import type { ActionState, ApprovalState } from './state.js'

/** Applies one receipt. It never consults policy or a clock, so a replay always gives the same state. */
export function evolve(before: ActionState | undefined, event: Recorded): ActionState {
  if ((before === undefined) !== (event.type === 'action.planned')) {
    throw new Error(`${event.type} does not fit the history of ${event.actionId}`)
  }
  if (event.type === 'action.planned') return begin(event.actionId, event.at, event.data)
  const action = copyOf(before!)
  action.updatedAt = event.at
  action.receipts++
  return Object.assign(action, changesFrom(action, event))
}

/** Names every field, so that all states share one shape in V8. A spread gives each its own, at twice the cost. */
function copyOf(action: ActionState): ActionState {
  return {
    actionId: action.actionId,
    plan: action.plan,
    status: action.status,
    createdAt: action.createdAt,
    updatedAt: action.updatedAt,
    expiresAt: action.expiresAt,
    receipts: action.receipts,
    policy: action.policy,
    approval: action.approval,
    grants: action.grants,
    capabilityExpiresAt: action.capabilityExpiresAt,
    refusedAttempt: action.refusedAttempt,
    execution: action.execution,
    ending: action.ending,
    reference: action.reference,
  } satisfies Record<keyof ActionState, unknown>
}

/** The decision follows in the same commit; until it does, the action counts as denied. */
function begin(actionId: string, at: string, { expiresAt, ...plan }: EventData['action.planned']): ActionState {
  const policy = { effect: 'deny', policyVersion: '' } as const
  return { actionId, plan, status: 'denied', createdAt: at, updatedAt: at, expiresAt, receipts: 1, policy, grants: [] }
}

function changesFrom(action: ActionState, event: Exclude<Recorded, { type: 'action.planned' }>): Partial<ActionState> {
  switch (event.type) {
    case 'policy.decision': {
      const policy = event.data
      if (policy.effect === 'deny') return { policy, ...deniedBy(policy) }
      return { policy, status: policy.effect === 'allow' ? 'approved' : 'pending_approval' }
    }
    case 'approval.requested': {
      const delivery = event.data.deliver && { dueAt: event.at, failures: 0 }
      return { approval: { votes: [], delivery, ...event.data } }
    }
    case 'approval.delivered':
      return { approval: { ...action.approval!, delivery: { failures: action.approval!.delivery!.failures } } }
    case 'approval.delivery_failed': {
      const failures = action.approval!.delivery!.failures + 1
      return {
        approval: { ...action.approval!, delivery: { failures, dueAt: event.data.retryAt, code: event.data.code } },
      }
    }
    case 'approval.voted':
      return { approval: withVote(action.approval!, event.data, event.at) }
    case 'approval.resolved': {
      const approval = withVote(action.approval!, event.data, event.at)
      const { decision, approver, reason } = event.data
      if (decision === 'approved') return { approval, status: 'approved' }
      return { approval, status: 'denied', ending: { by: approver, code: 'approval_denied', sealedReason: reason } }
    }
    case 'capability.issued': {
      const grants = [...action.grants, event.data.callId]
      return { status: 'capability_issued', grants, capabilityExpiresAt: event.data.expiresAt }
    }
    case 'capability.expired':
      return { status: 'approved' }
    case 'capability.consumed':
      return {
        status: 'executing',
        execution: { attempt: event.data.attempt, started: false, deadline: event.data.deadline },
      }
    case 'authorization.checked':
      return {}
    case 'execution.denied':
      return { refusedAttempt: event.data.attempt }
    case 'execution.started':
      return { execution: { ...action.execution!, started: true, deadline: event.data.deadline } }
    case 'execution.aborted':
      return { status: 'failed', ending: { code: event.data.code, reason: abortReasons[event.data.code] } }
    case 'execution.succeeded':
      return { status: 'succeeded', reference: event.data.reference }
    case 'execution.failed':
      return { status: 'failed', reference: event.data.reference }
    case 'execution.unknown':
      return { status: 'unknown' }
    case 'execution.settled':
      return {
        status: event.data.status,
        ending: { by: event.data.by, code: 'settled', sealedReason: event.data.reason },
      }
    case 'action.denied':
      return deniedBy(event.data)
    case 'action.cancelled':
      return { status: 'cancelled', ending: { by: event.data.by, sealedReason: event.data.reason } }
    case 'action.expired':
      return { status: 'expired' }
    default:
      throw new Error(`This release does not know the receipt type ${(event as Recorded).type}`)
  }
}

const abortReasons = {
  authorizer_failed: 'The authorizer failed, so the tool was not started',
  abandoned: 'The attempt was abandoned before the tool was started',
}

function deniedBy({ code, reason }: EventData['action.denied']): Partial<ActionState> {
  const by = code?.startsWith('authorizer') ? 'authorizer' : 'policy'
  return { status: 'denied', ending: { by, code: code ?? 'policy_denied', reason } }
}

function withVote(approval: ApprovalState, ballot: EventData['approval.voted'], at: string): ApprovalState {
  const { decision, approver, via, relay, reason, callId } = ballot
  return { ...approval, votes: [...approval.votes, { decision, approver, via, relay, reason, callId, at }] }
}
