import type { CallOutcome, NotRun } from './outcomes.js'

/** What a guarded tool gives in place of its result when it did not run, or around it when its input was edited. */
export interface Notice<Result = unknown> {
  holdpoint: NotRun['status'] | 'edited'
  message: string
  actionId?: string
  result?: Result
}

export function isNotice(output: unknown): output is Notice {
  const { holdpoint, message } = (output ?? {}) as Partial<Notice>
  return typeof holdpoint === 'string' && typeof message === 'string'
}

export function outputOf<Result>(outcome: CallOutcome<Result>): Result | Notice<Result> {
  if (outcome.status === 'ran') return outcome.result
  const { status: holdpoint, message } = outcome
  if (outcome.status === 'edited') return { holdpoint, message, result: outcome.result }
  return { holdpoint, message, ...(outcome.actionId && { actionId: outcome.actionId }) }
}
