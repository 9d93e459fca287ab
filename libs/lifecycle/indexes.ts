import { spend, type Spending } from './budgets.js'
import type { Recorded } from './events.js'
import type { ActionState } from './state.js'

/** State that actions share: the newest action of some kind, or a budget. A key is a keyed hash of what they have in common. */
export interface IndexEntry {
  key: string
  actionId?: string
  spending?: Spending
}

const NONE: IndexEntry[] = []

/** The entries that a receipt changes. `action` is the state after it. */
export function indexChanges(
  { actionId, plan, approval }: ActionState,
  receipt: Recorded,
  entry: (key: string) => IndexEntry | undefined,
): IndexEntry[] {
  if (receipt.type === 'budget.reserved' || receipt.type === 'budget.released') {
    const sign = receipt.type === 'budget.reserved' ? 1n : -1n
    return receipt.data.charges.map((charge) => ({
      key: charge.key,
      spending: spend(entry(charge.key)?.spending, charge, sign, receipt.at),
    }))
  }
  let key: string | undefined
  if (receipt.type === 'action.planned') key = plan.supersedeKey
  if (receipt.type === 'approval.resolved' && receipt.data.decision === 'denied') key = plan.repeatKey
  if (receipt.type === 'standing.granted') key = approval!.standing!.key
  if (key === undefined) return NONE
  // Reading it first means that no load of it is still in flight, to bring back an older one.
  entry(key)
  return [{ key, actionId }]
}
