import { cannotGuard, carrying, noticeForModel, outputOf, ToolGuard, type GuardToolsOptions } from '#adapters'
import type { Gate } from '#client'

export { executionOf, isNotice, type GuardToolsOptions, type Notice, type ToolCall } from '#adapters'

/** What a suspended call keeps. It approves nothing: changed, it names another action. */
interface Suspension {
  holdpoint: 'pending'
  message: string
  actionId?: string
  input: unknown
  thread?: string
}

interface Context {
  requestContext?: unknown
  agent?: {
    toolCallId?: string
    threadId?: string
    suspendPayload?: Suspension
    suspend(payload: Suspension): Promise<unknown>
  }
}

/** The part of a Mastra tool that is used here. */
interface MastraTool {
  suspendSchema?: unknown
  execute?: (input: unknown, context: Context) => unknown
  toModelOutput?: (output: unknown) => unknown
}

/** Puts an agent's Mastra tools behind the gate. An ask suspends the run. */
export function guardTools<Tools extends Record<string, object>, Schemas>(
  gate: Gate<Schemas>,
  tools: Tools,
  options: GuardToolsOptions,
): Tools {
  const guard = new ToolGuard(gate as Gate, options)
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guarded(guard, name, tool)])) as Tools
}

function guarded(guard: ToolGuard, name: string, tool: MastraTool): object {
  const { execute, toModelOutput } = tool
  if (!execute) throw cannotGuard(name, 'it has no execute, so it runs elsewhere')
  if (tool.suspendSchema) throw cannotGuard(name, 'it suspends itself, and an action is started only once')

  return Object.assign(Object.create(Object.getPrototypeOf(tool) as object) as object, tool, {
    async execute(given: unknown, context: Context = {}) {
      const { agent, requestContext } = context
      // On resuming, Mastra hands over the model's arguments without the schema's defaults and conversions.
      const { input, thread } = agent?.suspendPayload ?? { input: given, thread: agent?.threadId }
      const call = { tool: name, input, callId: agent?.toolCallId, context: requestContext, thread }
      // Mastra knows by this very object that the input has been parsed, so a copy would have it parsed twice.
      const outcome = await guard.run(call, (reviewed, execution) =>
        execute.call(tool, reviewed, Object.assign(context, carrying(execution))),
      )
      if (outcome.status !== 'pending') return outputOf(outcome)
      const { message, actionId } = outcome
      return agent!.suspend({ holdpoint: 'pending', message, actionId, input, thread })
    },
    toModelOutput: toModelOutput && ((output: unknown) => noticeForModel(output) ?? toModelOutput.call(tool, output)),
  })
}
