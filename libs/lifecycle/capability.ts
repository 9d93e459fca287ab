import { invalidCapability } from '#protocol'
import type { Grant, Ruling } from './commands.js'
import { later, type ActionState } from './state.js'

/** Past this many receipts an action can still run or end, but a loop can no longer make its history grow. */
export const MAX_RECEIPTS = 1000

export function isRunnable({ status }: ActionState): boolean {
  return status === 'approved' || status === 'capability_issued'
}

/** Gives the current capability, and issues one only if there is none. */
export function grant(action: ActionState, request: Grant, now: string): Ruling {
  if (action.status === 'capability_issued') return { generation: action.grants.length }
  return action.status === 'approved' ? issue(action, request, now) : {}
}

/** Issues a capability and so voids the one before, unless this very call has already been given one. */
export function resume(action: ActionState, request: Grant, now: string): Ruling {
  if (!isRunnable(action)) return {}
  const generation = action.grants.lastIndexOf(request.callId) + 1
  if (generation === 0 && action.receipts >= MAX_RECEIPTS) {
    const message = `The action has ${MAX_RECEIPTS} receipts, so its capability is no longer rotated. Continue it by its id.`
    return { refusal: { code: 'limit_reached', message } }
  }
  if (generation === 0) return issue(action, request, now)
  if (generation === action.grants.length && action.status === 'capability_issued') return { generation }
  return refuseCapability('that this call was given has been superseded or has expired')
}

export function refuseCapability(why: string): Ruling {
  return { refusal: invalidCapability(why).toJSON() }
}

function issue(action: ActionState, { callId, ttlMs }: Grant, now: string): Ruling {
  const generation = action.grants.length + 1
  const wanted = later(now, ttlMs)
  const expiresAt = wanted < action.expiresAt ? wanted : action.expiresAt
  return { generation, events: [{ type: 'capability.issued', data: { generation, callId, expiresAt } }] }
}
