import type { Executor, Gate, Running } from '#client'
import { InputChangedError, type ActionRequest } from '#protocol'
import type { Untyped } from '#rules'
import { edited, isRefusal, notRun, type CallOutcome } from './outcomes.js'

export type KeyedRequest = ActionRequest & { idempotencyKey: string }

/**
 * Takes one tool call as far as the gate lets it go now. Repeating it finds the same action, which runs at most once.
 * `executor` must use the input that it is handed, which an approver may have edited. Its own error is rethrown.
 */
export async function gatedCall<Result>(
  gate: Gate,
  request: KeyedRequest,
  executor: Executor<Untyped, Result>,
  /** The request's action, if it has just been prepared; this saves a trip. */
  actionId?: string,
): Promise<CallOutcome<Result>> {
  let running: Running<Untyped> | undefined
  const start = (execution: Running<Untyped>): Result | Promise<Result> => executor((running = execution))
  try {
    const first = actionId ? gate.continueAction(actionId, start, { input: request.input }) : gate.run(request, start)
    const result = await first.catch((error: unknown) => {
      const isEdited = !running && error instanceof InputChangedError && error.by !== undefined
      if (!isEdited) throw error
      return gate.continueAction(error.actionId!, start)
    })
    return running?.edits ? edited(result, running.edits, running.input) : { status: 'ran', result }
  } catch (error) {
    // A tool may itself call a gate, and that refusal says nothing about this action.
    if (running || !isRefusal(error)) throw error
    return notRun(error)
  }
}
