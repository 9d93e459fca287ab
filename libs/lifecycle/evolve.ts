import { ANY_APPROVER } from './access.js'
import { afterStep, openDeliveries, wakeUpFor } from './deliveries.js'
import { afterDoubt } from './doubt.js'
import type { EventData, Recorded } from './events.js'
import { afterRunEvent } from './runs.js'
import { later, type ActionState, type ApprovalState } from './state.js'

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
    deliveries: action.deliveries,
    edits: action.edits,
    askedHash: action.askedHash,
    standing: action.standing,
    capabilityExpiresAt: action.capabilityExpiresAt,
    refusedAttempt: action.refusedAttempt,
    execution: action.execution,
    segment: action.segment,
    ending: action.ending,
    reference: action.reference,
    result: action.result,
    reserved: action.reserved,
  } satisfies Record<keyof ActionState, unknown>
}

/** The decision follows in the same commit; until it does, the action counts as denied. */
function begin(actionId: string, at: string, { expiresAt, ...plan }: EventData['action.planned']): ActionState {
  const policy = { effect: 'deny', policyVersion: '' } as const
  return {
    actionId,
    plan,
    status: 'denied',
    createdAt: at,
    updatedAt: at,
    expiresAt,
    receipts: 1,
    policy,
    grants: [],
    deliveries: plan.wakes ? [wakeUpFor(plan.agent)] : [],
  }
}

function changesFrom(action: ActionState, event: Exclude<Recorded, { type: 'action.planned' }>): Partial<ActionState> {
  switch (event.type) {
    case 'policy.decision': {
      const policy = event.data
      if (policy.effect === 'deny') return { policy, ...deniedBy(policy) }
      return { policy, status: policy.effect === 'allow' ? 'approved' : 'pending_approval' }
    }
    case 'approval.requested': {
      const { approvalId, approvers, quorum, remindAfterMs, escalate, standing } = event.data
      const escalatesAt = escalate && later(event.at, escalate.afterMs)
      const approval = { approvalId, approvers, quorum, remindAfterMs, escalate, escalatesAt, standing, votes: [] }
      const deliveries = [...action.deliveries, ...openDeliveries(approvalId, event.data, event.at)]
      return { status: 'pending_approval', approval, deliveries }
    }
    case 'approval.escalated': {
      // Where any approver could decide, they still can.
      const { approvers = [ANY_APPROVER] } = action.approval!
      const widened = [...new Set([...approvers, ...event.data.approvers])]
      return { approval: { ...action.approval!, approvers: widened, escalatesAt: undefined } }
    }
    case 'approval.repeated': {
      const { by, reason, repeats } = event.data
      return { status: 'denied', ending: { by, code: 'approval_denied', sealedReason: reason, repeats } }
    }
    case 'action.edited': {
      const { by, callId, previousHash, inputHash, changed, copy, recorded } = event.data
      const plan = { ...action.plan, inputHash, suppliedHash: undefined, copy, recorded }
      const askedHash = action.askedHash ?? action.plan.suppliedHash ?? previousHash
      return {
        plan,
        askedHash,
        edits: [...(action.edits ?? []), { by, at: event.at, callId, previousHash, inputHash, changed }],
      }
    }
    case 'delivery.progressed':
    case 'delivery.sent':
    case 'delivery.failed':
      return { deliveries: afterStep(action, event) }
    case 'standing.granted':
      return { standing: { uses: 0, ...event.data } }
    case 'standing.used':
      return { standing: { ...action.standing!, uses: action.standing!.uses + 1 } }
    case 'standing.revoked':
      return { standing: { ...action.standing!, revokedBy: event.data.by } }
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
    case 'budget.reserved':
      return { reserved: event.data.charges }
    case 'budget.released':
      return { reserved: undefined }
    case 'credential.issued':
    case 'authorization.checked':
      return {}
    case 'execution.denied':
      return { refusedAttempt: event.data.attempt }
    case 'execution.started':
      return { execution: { ...action.execution!, started: true, deadline: event.data.deadline } }
    case 'step.started':
    case 'step.ended':
    case 'run.renewed':
    case 'run.paused':
    case 'run.stopped':
      return afterRunEvent(action, event)
    case 'approval.voided':
    case 'execution.doubted':
      return afterDoubt(action, event)
    case 'execution.aborted': {
      const { code, cause } = event.data
      return { status: 'failed', ending: { code, reason: abortReasons[code], sealedReason: cause } }
    }
    case 'execution.succeeded':
      return { status: 'succeeded', reference: event.data.reference, result: event.data.result, ending: undefined }
    case 'execution.failed':
      return { status: 'failed', reference: event.data.reference, ending: causedBy('tool_failed', event.data.cause) }
    case 'execution.unknown':
      return { status: 'unknown', ending: causedBy('tool_failed', event.data.cause) }
    case 'execution.settled':
      return {
        status: event.data.status,
        ending: { by: event.data.by, code: 'settled', sealedReason: event.data.reason },
      }
    case 'action.denied':
      return deniedBy(event.data)
    case 'action.cancelled':
      return { status: 'cancelled', ending: { by: event.data.by, sealedReason: event.data.reason } }
    case 'action.superseded':
      return {
        status: 'cancelled',
        ending: {
          by: action.plan.agent,
          code: 'superseded',
          reason: `Superseded by ${event.data.by}`,
          supersededBy: event.data.by,
        },
      }
    case 'action.expired':
      return { status: 'expired' }
    default:
      throw new Error(`This release does not know the receipt type ${(event as Recorded).type}`)
  }
}

function causedBy(code: string, cause: string | undefined): ActionState['ending'] {
  return cause === undefined ? undefined : { code, sealedReason: cause }
}

const abortReasons: Record<string, string | undefined> = {
  authorizer_failed: 'The authorizer failed, so the tool was not started',
  abandoned: 'The attempt was abandoned before the tool was started',
}

function deniedBy({ code, reason }: EventData['action.denied']): Partial<ActionState> {
  const by = code?.startsWith('authorizer') ? 'authorizer' : 'policy'
  return { status: 'denied', ending: { by, code: code ?? 'policy_denied', reason } }
}

function withVote(approval: ApprovalState, ballot: EventData['approval.voted'], at: string): ApprovalState {
  const { decision, approver, via, relay, reason, standing, marks, callId } = ballot
  return {
    ...approval,
    votes: [...approval.votes, { decision, approver, via, relay, reason, standing, marks, callId, at }],
  }
}
