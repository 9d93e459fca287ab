import { cannotGuard, carrying, notRun, outputOf, ToolGuard, type GuardToolsOptions } from '#adapters'
import type { Gate } from '#client'
import { HoldpointError } from '#protocol'

export { executionOf, isNotice, type GuardToolsOptions, type Notice, type ToolCall } from '#adapters'

interface RunContext {
  context: unknown
}

/** The part of an Agents SDK function tool that is used here. */
interface FunctionTool {
  type: string
  name: string
  needsApproval(run: RunContext, input: unknown, callId?: string): Promise<boolean>
  invoke(run: RunContext, json: string, details?: { toolCall?: { callId: string } }): Promise<unknown>
}

/** The SDK catches what a tool throws, and by default gives the model a text that begins so. */
const FAILURE = 'An error occurred while running the tool.'

class ToolFailure extends Error {}

/** Puts function tools of the OpenAI Agents SDK behind the gate. An ask becomes an interruption. */
export function guardTools<const Tools extends readonly { type: string; name: string }[], Schemas>(
  gate: Gate<Schemas>,
  tools: Tools,
  options: GuardToolsOptions,
): { -readonly [Index in keyof Tools]: Tools[Index] } {
  const guard = new ToolGuard(gate as Gate, options)
  return tools.map((tool) => guarded(guard, tool as FunctionTool)) as never
}

/**
 * The SDK interrupts for arguments that are not a JSON object, without asking the tool, so no action waits behind such an
 * interruption. Approving it runs nothing, and gives the model the error.
 */
export function isMalformed({ rawItem }: { rawItem: object }): boolean {
  return 'arguments' in rawItem && typeof rawItem.arguments === 'string' && !argumentsIn(rawItem.arguments)
}

function argumentsIn(json: string): object | undefined {
  try {
    const value: unknown = JSON.parse(json)
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : undefined
  } catch {
    return undefined
  }
}

function guarded(guard: ToolGuard, tool: FunctionTool): FunctionTool {
  const { name } = tool
  if (tool.type !== 'function') throw cannotGuard(name, 'it is not a function tool')
  return {
    ...withoutOutputSchema(tool),
    needsApproval: async (run, input, callId) =>
      (await guard.mustWait({ tool: name, input, callId, context: run.context })) ||
      tool.needsApproval(run, input, callId),
    async invoke(run, json, details) {
      const input = argumentsIn(json)
      if (!input) return outputOf(notRun(new HoldpointError('malformed_json', 'They are not a JSON object.')))
      const call = { tool: name, input, callId: details?.toolCall?.callId, context: run.context }
      const outcome = guard.run(call, async (reviewed, execution) => {
        const result = await tool.invoke(run, JSON.stringify(reviewed), { ...details, ...carrying(execution) })
        // Thrown, so that the gate records a failure.
        if (typeof result === 'string' && result.startsWith(FAILURE)) throw new ToolFailure(result)
        return result
      })
      return outcome.then(outputOf, (error: unknown) => {
        if (error instanceof ToolFailure) return error.message
        throw error
      })
    },
  }
}

/** The runner would refuse a notice that does not fit the schema. The tool's own `invoke` still checks its results. */
function withoutOutputSchema(tool: FunctionTool): FunctionTool {
  const copy = { ...tool }
  for (const key of Reflect.ownKeys(copy))
    if (/output(Schema|Validator)/i.test(String(key))) Reflect.deleteProperty(copy, key)
  return copy
}
