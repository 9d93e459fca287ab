import {
  clip,
  HoldpointError,
  limits,
  messageOf,
  type ExecuteRequest,
  type Execution,
  type Outcome,
  type RequestOf,
} from '#protocol'
import { hostedResult } from './hosted.js'
import type { Session } from './session.js'

/** What a tool is handed when it may run. */
export interface Running<Input> extends Execution<Input> {
  /** Keeps a reference, such as a payment's id, on the outcome's receipt. */
  setReference(reference: string): void
}

export type Executor<Input, Result> = (execution: Running<Input>) => Result | Promise<Result>

const LATE_REPORT_MS = 3_600_000

/** Checked before the gate is asked, so that nobody approves, and no capability is spent on, what cannot run. */
export function assertExecutor(executor: unknown): void {
  if (typeof executor !== 'function') throw new TypeError('The function that runs the tool is missing')
}

/** Hears "go" at most once, runs the tool on the input that the gate hands back, and reports. */
export async function execute<Input, Result>(
  session: Session,
  request: Omit<ExecuteRequest, 'attemptId'>,
  executor: Executor<Input, Result>,
): Promise<Result> {
  assertExecutor(executor)
  const attemptId = crypto.randomUUID()
  let execution: Execution<Input>
  try {
    execution = (await session.call('execute', { attemptId, ...request })) as Execution<Input>
  } catch (error) {
    if (!(error instanceof HoldpointError) || error.code !== 'hosted') throw error
    // Moving a tool into the gate then takes no change to its callers.
    return (await hostedResult(session, error.actionId!)) as Result
  }
  let status: Outcome = 'failed'
  let reference: string | undefined
  const setReference = (text: string): void => void (reference = clip(String(text).toWellFormed(), limits.textLength))
  try {
    const result = await executor({ setReference, ...execution })
    status = 'succeeded'
    return result
  } finally {
    await report(session, { actionId: execution.actionId, attemptId, status, reference })
  }
}

/**
 * Never throws. The tool has run, and an error here would invite its caller to run it again; so the report is kept up
 * in the background, and if it never arrives the action becomes `unknown`.
 */
async function report(session: Session, outcome: RequestOf<'outcome'>, giveUpAt?: number): Promise<void> {
  try {
    await session.call('outcome', outcome)
  } catch (error) {
    if (giveUpAt === undefined) {
      const warning = `${outcome.actionId} ${outcome.status}, but the gate has not recorded it: ${messageOf(error)}`
      process.emitWarning(warning, { code: 'HOLDPOINT_OUTCOME_UNREPORTED' })
    }
    const until = giveUpAt ?? Date.now() + LATE_REPORT_MS
    if (session.isPassing(error) && Date.now() < until)
      setTimeout(() => void report(session, outcome, until), 1000).unref()
  }
}
