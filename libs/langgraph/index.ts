import { interrupt } from '@langchain/langgraph'
import { cannotGuard, carrying, isStream, outputOf, ToolGuard, type GuardToolsOptions, type NotRun } from '#adapters'
import type { Gate } from '#client'

export { executionOf, isNotice, type GuardToolsOptions, type Notice, type ToolCall } from '#adapters'

interface Config {
  toolCall?: { id?: string }
  context?: unknown
  configurable?: { thread_id?: string }
}

interface RunManager {
  handleToolEvent?(chunk: unknown): Promise<void>
}

/** The part of a LangChain `StructuredTool` that is used here. `_call` runs once the arguments have passed its schema. */
interface StructuredTool {
  name: string
  responseFormat?: string
  _call(input: unknown, manager?: RunManager, config?: Config): unknown
}

/** Puts LangChain tools behind the gate. An ask becomes a LangGraph interrupt. */
export function guardTools<const Tools extends readonly { name: string }[], Schemas>(
  gate: Gate<Schemas>,
  tools: Tools,
  options: GuardToolsOptions,
): { -readonly [Index in keyof Tools]: Tools[Index] } {
  const guard = new ToolGuard(gate as Gate, options)
  return tools.map((tool) => guarded(guard, tool as StructuredTool)) as never
}

function guarded(guard: ToolGuard, tool: StructuredTool): object {
  const { name } = tool
  if (typeof tool._call !== 'function') throw cannotGuard(name, 'it is not a StructuredTool, as tool() makes')

  async function _call(input: unknown, manager?: RunManager, config: Config = {}): Promise<unknown> {
    const { toolCall, context, configurable } = config
    const call = { tool: name, input, callId: toolCall?.id, context, thread: configurable?.thread_id }
    const outcome = await guard.run(call, async (reviewed, execution) =>
      resultOf(await tool._call(reviewed, manager, { ...config, ...carrying(execution) }), manager),
    )
    if (outcome.status === 'pending') pause(outcome)
    if (outcome.status === 'ran' || (outcome.status === 'edited' && isDirect(outcome.result))) return outcome.result
    if (tool.responseFormat !== 'content_and_artifact') return outputOf(outcome)
    if (outcome.status !== 'edited') return [outputOf(outcome), undefined]
    const [result, artifact] = outcome.result as unknown[]
    return [outputOf({ ...outcome, result }), artifact]
  }

  return Object.assign(Object.create(Object.getPrototypeOf(tool) as object) as object, tool, { _call })
}

/** `interrupt` returns once for each time that the node was resumed, and then throws. What it returns approves nothing. */
function pause({ actionId, message }: NotRun): never {
  for (;;) interrupt({ holdpoint: 'pending', actionId, message })
}

/** A `Command` or a `ToolMessage`, which the graph has to get as it is. */
function isDirect(result: unknown): boolean {
  return (result as { lc_direct_tool_output?: boolean } | undefined)?.lc_direct_tool_output === true
}

/** A tool that streams does its work as it is read, and that has to be over before its outcome is reported. */
async function resultOf(result: unknown, manager?: RunManager): Promise<unknown> {
  if (!isStream(result) || typeof result.next !== 'function') return result
  for (;;) {
    const { done, value } = await result.next()
    if (done) return value
    await manager?.handleToolEvent?.(value)
  }
}
