import { isRunnable } from './capability.js'
import type { CommandOf, Ruling } from './commands.js'
import type { Event } from './events.js'
import type { ActionState } from './state.js'

/** A report is taken however late it is, unless an operator has settled the action first. */
export function report(
  action: ActionState,
  { attempt, status, reference, result, cause }: CommandOf<'report'>,
): Ruling {
  if (action.execution?.attempt !== attempt || !action.execution.started) {
    return {
      refusal: { code: 'outcome_conflict', message: 'Only the attempt that was told to go may report the outcome' },
    }
  }
  if (action.status === status) return {}
  if (action.status === 'executing' || action.status === 'unknown') {
    return { events: [{ type: `execution.${status}`, data: { reference, result, cause } } as Event] }
  }
  return { refusal: { code: 'outcome_conflict', message: `The action is already recorded as ${action.status}` } }
}

export function settle(action: ActionState, { viewer, status, reason }: CommandOf<'settle'>): Ruling {
  if (action.status === 'unknown') {
    return {
      events: [{ type: 'execution.settled', data: { status, by: viewer.name, tokenId: viewer.tokenId, reason } }],
    }
  }
  if (action.status === status && action.ending?.code === 'settled') return {}
  const message = `Only an action whose outcome is unknown can be settled; this one is ${action.status}`
  return { refusal: { code: 'outcome_conflict', message } }
}

export function abort(action: ActionState, { code, cause }: CommandOf<'abort'>): Ruling {
  return action.plan.hosted && isRunnable(action)
    ? { events: [{ type: 'execution.aborted', data: { code, cause } }] }
    : {}
}
