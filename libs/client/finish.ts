import { HoldpointError, messageOf } from '#protocol'
import type { Untyped } from '#rules'
import { execute, type Executor, type Running } from './execute.js'
import type { Session } from './session.js'
import { emitWarning } from './warning.js'

export interface FinishOptions {
  /** Gets what a tool returned, to take up whatever `execution.context` says was waiting for it. */
  onResult?: (result: unknown, execution: Running<Untyped>) => unknown
  /** Gets a tool's own error, which is already on record as a failure, and any other trouble. Default: a process warning. */
  onError?: (error: unknown, actionId?: string) => unknown
}

/** These only say that the action is no longer this process's to run. */
const OVERTAKEN = new Set(['action_ended', 'action_expired', 'action_pending', 'approval_denied', 'policy_denied'])
/** Trying again would meet the same. */
const HOPELESS = new Set(['input_required', 'input_unavailable', 'checkpoint_damaged'])

export async function complain({ onError }: FinishOptions, error: unknown, actionId?: string): Promise<void> {
  const warn = (trouble: unknown): void => {
    // A tool's own message may quote its input.
    const what =
      trouble instanceof HoldpointError
        ? messageOf(trouble)
        : 'Its tool or a callback threw; pass onError to see the error'
    emitWarning('HOLDPOINT_UNATTENDED_FAILURE', `${actionId ?? 'Holdpoint'}: ${what}`)
  }
  if (!onError) return warn(error)
  await new Promise((resolve) => resolve(onError(error, actionId))).catch(warn)
}

/** Continues an action that nobody is waiting on. Gives false if it did not get to run and should be tried again. */
export async function finish(
  session: Session,
  actionId: string,
  executor: Executor<Untyped, unknown>,
  options: FinishOptions,
): Promise<boolean> {
  let running: Running<Untyped> | undefined
  try {
    const result = await execute(session, { actionId }, (execution: Running<Untyped>) =>
      executor((running = execution)),
    )
    if (running) await options.onResult?.(result, running)
    return true
  } catch (error) {
    const code = error instanceof HoldpointError ? error.code : ''
    const isOvertaken = !running && OVERTAKEN.has(code)
    if (!isOvertaken) await complain(options, error, actionId)
    return isOvertaken || running !== undefined || HOPELESS.has(code)
  }
}
