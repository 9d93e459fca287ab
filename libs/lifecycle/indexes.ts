import type { Event } from './events.js'
import type { ActionState } from './state.js'

/** How one action finds another. A key is a keyed hash of what the two have in common. */
export interface IndexEntry {
  key: string
  actionId: string
}

/** The entry that a receipt points at its action, if any. `action` is the state after the receipt. */
export function indexChange({ actionId, plan, approval }: ActionState, event: Event): IndexEntry | undefined {
  let key: string | undefined
  if (event.type === 'action.planned') key = plan.supersedeKey
  if (event.type === 'approval.resolved' && event.data.decision === 'denied') key = plan.repeatKey
  if (event.type === 'standing.granted') key = approval!.standing!.key
  return key === undefined ? undefined : { key, actionId }
}
