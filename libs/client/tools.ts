import type { Untyped } from '#rules'
import { assertExecutor, type Executor, type Running } from './execute.js'

export type PlainTool = (input: Untyped, execution: Running<Untyped>) => unknown
export type PlainTools = Record<string, PlainTool>

/** Runs whichever of these functions the action names. */
export function executorOf(tools: PlainTools): Executor<Untyped, unknown> {
  for (const tool of Object.values(tools)) assertExecutor(tool)
  return (execution) => tools[execution.tool]!(execution.input, execution)
}
