import type { Running } from '#client'
import { HoldpointError } from '#protocol'
import type { Untyped } from '#rules'

interface Carrier {
  holdpointExecution(): Running<Untyped>
}

/** A function survives the frameworks' copying, and keeps the execution's token out of their traces and checkpoints. */
export function carrying(execution: Running<Untyped>): Carrier {
  return { holdpointExecution: () => execution }
}

/** Inside a guarded tool, gives its `actionId`, `token` and the rest, from the last argument that the tool received. */
export function executionOf(lastArgument: unknown): Running<Untyped> {
  const execution = (lastArgument as Partial<Carrier> | undefined)?.holdpointExecution?.()
  if (!execution) throw new HoldpointError('usage', 'This tool was not called through guardTools')
  return execution
}

export function isStream(result: unknown): result is AsyncGenerator<unknown, unknown> {
  return typeof result === 'object' && result !== null && Symbol.asyncIterator in result
}
