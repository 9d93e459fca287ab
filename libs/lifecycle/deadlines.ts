import type { Event } from './events.js'
import { isOpen, type ActionState } from './state.js'

/** When the action next changes by itself. */
export function dueAt(action: ActionState): string | undefined {
  // A capability never outlives its action.
  if (action.status === 'capability_issued') return action.capabilityExpiresAt
  if (action.status === 'executing') return action.execution!.deadline
  return isOpen(action) ? action.expiresAt : undefined
}

/** When people should next be told about the action. */
export function deliveryDueAt({ status, approval }: ActionState): string | undefined {
  return status === 'pending_approval' ? approval?.delivery?.dueAt : undefined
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
  return { type: 'capability.expired', data: { generation: action.grants.length } }
}
