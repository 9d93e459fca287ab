import type { Event } from './events.js'
import { isOpen, type ActionState } from './state.js'

/** When the action next changes by itself. */
export function dueAt(action: ActionState): string | undefined {
  // A capability never outlives its action.
  if (action.status === 'capability_issued') return action.capabilityExpiresAt
  if (action.status === 'executing') return action.execution!.deadline
  if (!isOpen(action)) return undefined
  const escalatesAt = action.status === 'pending_approval' ? action.approval!.escalatesAt : undefined
  return escalatesAt !== undefined && escalatesAt < action.expiresAt ? escalatesAt : action.expiresAt
}

/** What the passing of time has done to the action, if anything. */
export function lapse(action: ActionState, now: string): Event | undefined {
  const due = dueAt(action)
  if (due === undefined || now < due) return undefined
  if (action.status === 'executing') {
    return action.execution!.started
      ? { type: 'execution.unknown', data: {} }
      : { type: 'execution.aborted', data: { code: 'abandoned' } }
  }
  if (now >= action.expiresAt) return { type: 'action.expired', data: {} }
  if (action.status === 'capability_issued')
    return { type: 'capability.expired', data: { generation: action.grants.length } }
  const { approvalId, escalate } = action.approval!
  return { type: 'approval.escalated', data: { approvalId, approvers: escalate!.approvers } }
}
