import type { Running } from '#client'
import { HoldpointError } from '#protocol'
import type { Untyped } from '#rules'

/** A symbol survives the frameworks' copying, and keeps the execution's token out of their traces and checkpoints. */
const EXECUTION = Symbol.for('holdpoint.execution')

export function carrying(execution: Running<Untyped>): object {
  return { [EXECUTION]: execution }
}

/** Inside a guarded tool, gives its `actionId`, `token` and the rest, from the last argument that the tool received. */
export function executionOf(lastArgument: unknown): Running<Untyped> {
  const execution = (lastArgument as { [EXECUTION]?: Running<Untyped> } | undefined)?.[EXECUTION]
  if (!execution) throw new HoldpointError('usage', 'This tool was not called through guardTools')
  return execution
}

export function isStream(result: unknown): result is AsyncGenerator<unknown, unknown> {
  return typeof result === 'object' && result !== null && Symbol.asyncIterator in result
}
