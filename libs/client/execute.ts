import {
  clip,
  HoldpointError,
  limits,
  messageOf,
  type ExecuteRequest,
  type Execution,
  type RequestOf,
  type RestoreOptions,
} from '#protocol'
import { kindOf, type Untyped } from '#rules'
import { discard, restoreCheckpoint } from './checkpoints.js'
import { hostedResult } from './hosted.js'
import type { Session } from './session.js'
import { emitWarning } from './warning.js'

/** What a tool is handed when it may run. */
export interface Running<Input> extends Execution<Input> {
  /** Keeps a reference, such as a payment's id, on the outcome's receipt. */
  setReference(reference: string): void
  /** What was saved with the request. `workspace` is the folder that it has been restored into. */
  checkpoint?: { state?: Untyped; workspace?: string }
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
  options: RestoreOptions = {},
): Promise<Result> {
  assertExecutor(executor)
  const attemptId = crypto.randomUUID()
  let execution: Execution<Input>
  try {
    execution = (await session.call('execute', { attemptId, ...request })) as Execution<Input>
  } catch (error) {
    if (!(error instanceof HoldpointError)) throw error
    if (error.code === 'checkpoint_required')
      return executeRestored(session, error.actionId!, request, executor, options)
    if (error.code !== 'hosted') throw error
    // Moving a tool into the gate then takes no change to its callers.
    return (await hostedResult(session, error.actionId!)) as Result
  }
  return perform(session, execution, executor)
}

/** Runs the tool for an attempt that has heard "go", and reports. */
export async function perform<Input, Result>(
  session: Session,
  execution: Execution<Input>,
  executor: Executor<Input, Result>,
): Promise<Result> {
  const { actionId, attemptId } = execution
  let status: RequestOf<'outcome'>['status'] = 'failed'
  let reference: string | undefined
  const setReference = (text: string): void => void (reference = clip(String(text).toWellFormed(), limits.textLength))
  try {
    const result = await executor({ setReference, ...execution })
    status = 'succeeded'
    return result
  } catch (error) {
    if (kindOf(error) === 'unknown') status = 'unknown'
    throw error
  } finally {
    await report(session, { actionId, attemptId, status, reference })
  }
}

/** The checkpoint is restored before the capability is consumed, so a failure to restore it spends nothing. */
async function executeRestored<Input, Result>(
  session: Session,
  actionId: string,
  request: Omit<ExecuteRequest, 'attemptId'>,
  executor: Executor<Input, Result>,
  options: RestoreOptions,
): Promise<Result> {
  const restored = await restoreCheckpoint(session, actionId, options)
  const { digest: checkpointDigest, state, workspace } = restored
  let hasRun = false
  try {
    return await execute(session, { ...request, checkpointDigest }, (execution: Running<Input>) => {
      hasRun = true
      return executor(Object.assign(execution, { checkpoint: { state, workspace: workspace?.root } }))
    })
  } finally {
    if (!hasRun || workspace?.isTemporary) await discard(restored)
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
      emitWarning('HOLDPOINT_OUTCOME_UNREPORTED', warning)
    }
    const until = giveUpAt ?? Date.now() + LATE_REPORT_MS
    if (session.isPassing(error) && Date.now() < until)
      setTimeout(() => void report(session, outcome, until), 1000).unref?.()
  }
}
