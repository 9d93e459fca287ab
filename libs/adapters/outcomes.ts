import { HoldpointError, type Edit, type ErrorCode } from '#protocol'

/** The tool did not run in this call. `message` says why, and what to do, in words for a model. */
export interface NotRun {
  status: 'pending' | 'denied' | 'expired' | 'cancelled' | 'already_ran' | 'invalid' | 'unavailable'
  message: string
  code: ErrorCode
  /** Absent if the gate refused the request before it recorded anything, or could not be reached. */
  actionId?: string
}

export interface Edited<Result> {
  /** The tool ran, on an input that an approver had changed. */
  status: 'edited'
  message: string
  result: Result
}

export type CallOutcome<Result> = { status: 'ran'; result: Result } | Edited<Result> | NotRun

const INVALID: ErrorCode[] = ['invalid_input', 'input_too_large', 'input_too_deep', 'malformed_json']
const FINAL = 'Do not repeat it, or seek the same effect another way.'

const HISTORY: Record<string, string> = {
  executing: 'is already running elsewhere',
  succeeded: 'has already run, and succeeded',
  failed: 'has already been tried, and failed',
  unknown: 'was started earlier, and may or may not have had its effect',
}

/** Reads an error of the gate's, thrown before the tool started. */
export function notRun(error: HoldpointError): NotRun {
  const { code, actionId, actionStatus = '', by, reason } = error
  const outcome = (status: NotRun['status'], message: string): NotRun => ({ status, message, code, actionId })
  const because = reason ? ` Reason: ${JSON.stringify(reason)}.` : ''
  if (code === 'action_pending') {
    const what = actionStatus === 'pending_approval' ? "waits for a person's approval, and has not run" : 'is under way'
    return outcome('pending', `This call ${what} (action ${actionId}).${because}`)
  }
  if (code === 'policy_denied' || code === 'approval_denied')
    return outcome('denied', `This call was denied by ${by ?? 'policy'}, and did not run.${because} ${FINAL}`)
  if (code === 'action_expired')
    return outcome('expired', 'This call expired before it could run. Nobody denied it, so it may be asked for again.')
  if (actionStatus === 'cancelled') return outcome('cancelled', `This call was cancelled, and did not run.${because}`)
  if (code === 'action_ended')
    return outcome('already_ran', `This call ${HISTORY[actionStatus] ?? 'has ended'}. It was not run again.${because}`)
  if (INVALID.includes(code))
    return outcome('invalid', `This call did not run. Correct its arguments and try again. ${error.message}`)
  // The message of these two names the gate's address, which a model could pass on to anyone.
  const cause = code === 'unavailable' || code === 'overloaded' ? 'cannot be reached' : `says: ${error.message}`
  return outcome('unavailable', `This call did not run, because the approval gate ${cause} (${code}).`)
}

export function edited<Result>(result: Result, edits: Edit[], input?: unknown): Edited<Result> {
  const changes = edits.map(({ by, changed }) => `${by} changed ${changed.join(', ')}`).join('; ')
  const ranOn = input === undefined ? 'the changed arguments' : JSON.stringify(input)
  return { status: 'edited', message: `Before approving this call, ${changes}. It ran with ${ranOn}.`, result }
}

/** Anything but a refusal by the gate is the caller's to see. So is a hosted tool's failure, as any tool's is. */
export function isRefusal(error: unknown): error is HoldpointError {
  return error instanceof HoldpointError && error.code !== 'tool_failed'
}
