import type { LedgerKey } from '#keys'
import type { ActionState, IndexEntry } from '#lifecycle'
import type { StoredRow } from '#read-model'

/** An action, with the commits that hold its receipts, or an index entry. Entries are never changed, only replaced. */
export type Entry =
  | { action: ActionState; commits: number[]; index?: undefined }
  | { action?: undefined; commits?: undefined; index: IndexEntry }

export function idOf({ action, index }: Entry): string {
  return action ? action.actionId : index.key
}

/** Gives nothing unless the ledger wrote this row, under this id. */
export function openRow(key: LedgerKey, { id, state, mac }: StoredRow): Entry | undefined {
  const entry = key.isGenuineRow(state, mac) ? (JSON.parse(state) as Entry) : undefined
  return entry && idOf(entry) === id ? entry : undefined
}

/** Roughly its bytes as a row. */
export function weightOf({ action }: Entry): number {
  if (!action) return 500
  return 700 + 50 * action.receipts + 400 * action.deliveries.length + (action.plan.context?.length ?? 0)
}
