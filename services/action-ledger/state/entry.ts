import type { ActionState, IndexEntry } from '#lifecycle'

/** An action, with the commits that hold its receipts, or an index entry. Entries are never changed, only replaced. */
export type Entry =
  | { action: ActionState; commits: number[]; index?: undefined }
  | { action?: undefined; commits?: undefined; index: IndexEntry }

export function idOf({ action, index }: Entry): string {
  return action ? action.actionId : index.key
}

/** Roughly its bytes as a row. */
export function weightOf({ action }: Entry): number {
  if (!action) return 500
  return 700 + 50 * action.receipts + 400 * action.deliveries.length + (action.plan.context?.length ?? 0)
}
