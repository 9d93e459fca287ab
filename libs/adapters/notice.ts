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

/** A notice as an AI SDK model output, since a tool's own `toModelOutput` knows only the tool's results. */
export function noticeForModel(output: unknown): { type: 'text'; value: string } | undefined {
  return isNotice(output) ? { type: 'text', value: JSON.stringify(output) } : undefined
}

export function outputOf<Result>(outcome: CallOutcome<Result>): Result | Notice<Result> {
  if (outcome.status === 'ran') return outcome.result
  const { status: holdpoint, message } = outcome
  if (outcome.status === 'edited') return { holdpoint, message, result: outcome.result }
  return { holdpoint, message, ...(outcome.actionId && { actionId: outcome.actionId }) }
}
