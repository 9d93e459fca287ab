import {
  cannotGuard,
  carrying,
  isStream,
  noticeForModel,
  outputOf,
  ToolGuard,
  type FrameworkCall,
  type GuardToolsOptions,
} from '#adapters'
import type { Gate } from '#client'

export { executionOf, isNotice, type GuardToolsOptions, type Notice, type ToolCall } from '#adapters'

interface CallOptions {
  toolCallId: string
  context?: unknown
}

/** The part of an AI SDK tool that is used here. */
interface AiTool {
  execute?: (input: unknown, options: CallOptions) => unknown
  needsApproval?: boolean | ((input: unknown, options: CallOptions) => boolean | PromiseLike<boolean>)
  toModelOutput?: (options: { output: unknown }) => unknown
}

/** Puts AI SDK tools behind the gate. An ask becomes a `tool-approval-request`. */
export function guardTools<Tools extends Record<string, object>, Schemas>(
  gate: Gate<Schemas>,
  tools: Tools,
  options: GuardToolsOptions,
): Tools {
  const guard = new ToolGuard(gate as Gate, options)
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guarded(guard, name, tool)])) as Tools
}

function guarded(guard: ToolGuard, name: string, tool: AiTool): object {
  const { execute, needsApproval = false, toModelOutput } = tool
  if (!execute) throw cannotGuard(name, 'it has no execute, so it runs elsewhere')
  const callOf = (input: unknown, { toolCallId, context }: CallOptions): FrameworkCall => ({
    tool: name,
    input,
    callId: toolCallId,
    context,
  })
  return {
    ...tool,
    // Stored messages are checked against this, and a notice would not pass.
    outputSchema: undefined,
    needsApproval: async (input: unknown, options: CallOptions) =>
      (await guard.mustWait(callOf(input, options))) ||
      (typeof needsApproval === 'function' ? needsApproval.call(tool, input, options) : needsApproval),
    execute: async (input: unknown, options: CallOptions) =>
      outputOf(
        await guard.run(callOf(input, options), (reviewed, execution) =>
          lastOf(execute.call(tool, reviewed, { ...options, ...carrying(execution) })),
        ),
      ),
    toModelOutput:
      toModelOutput &&
      ((options: { output: unknown }) => noticeForModel(options.output) ?? toModelOutput.call(tool, options)),
  }
}

/** A tool that streams does its work as it is read, and that has to be over before its outcome is reported. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!isStream(result)) return result
  let last: unknown
  for await (const output of result) last = output
  return last
}
