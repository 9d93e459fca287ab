import { evolve, type ActionState, type Recorded } from '#lifecycle'

/** An action as the ledger keeps it. Entries are never changed, only replaced. */
export interface Entry {
  action: ActionState
  /** The commits that hold its receipts. */
  commits: number[]
}

export function nextEntry(before: Entry | null, action: ActionState, commit: number): Entry {
  const commits = before?.commits ?? []
  return { action, commits: commits.at(-1) === commit ? commits : [...commits, commit] }
}

export function replayInto(before: Entry | null, receipt: Recorded, commit: number): Entry {
  return nextEntry(before, evolve(before?.action, receipt), commit)
}

/** Roughly its bytes as a row. */
export function weightOf({ action }: Entry): number {
  return 700 + 50 * action.receipts + (action.plan.context?.length ?? 0)
}
