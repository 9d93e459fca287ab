import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import type { MessageExtraInfo } from '@modelcontextprotocol/sdk/types.js'
import type { Gate } from '#client'
import { HoldpointError } from '#protocol'
import { Repeats, RETRY_WINDOW_MS, type RepeatOptions } from '#repeats'
import { decide } from './decide.js'
import { GuardedTransport, type ToolCall } from './guarded-transport.js'

/** A value, or a function of the call, whose `authInfo` is what the transport knows of the caller. */
type Resolver<Value> = Value | ((call: ToolCall & MessageExtraInfo) => Value)

export interface McpGuardOptions extends RepeatOptions {
  user: Resolver<string>
  tenant?: Resolver<string | undefined>
  resource?: Resolver<string | undefined>
  /** Goes before each tool's name in policy and on receipts, such as `files.`. */
  prefix?: string
}

/** Gives a function that puts a server's transport behind the gate: `server.connect(guard(transport))`. */
export function mcpGuard(
  gate: Gate | (() => Promise<Gate>),
  options: McpGuardOptions,
): (transport: Transport) => Transport {
  const { user, tenant, resource, prefix = '', retryWindowMs = RETRY_WINDOW_MS } = options
  if (!user) throw new HoldpointError('usage', 'mcpGuard needs the user that the agent acts for')
  if (!(Number.isInteger(retryWindowMs) && retryWindowMs >= 0))
    throw new HoldpointError('usage', 'retryWindowMs must be a whole number, 0 or more')
  const repeats = new Repeats(options)
  const connecting = typeof gate === 'function' ? gate : () => gate

  return (transport) =>
    new GuardedTransport(transport, {
      retryWindowMs,
      requestOf(call, extra) {
        const read = <Value extends string | undefined>(resolver: Resolver<Value>): Value =>
          typeof resolver === 'function' ? resolver({ ...extra, ...call }) : resolver
        const tool = prefix + call.name
        return { tool, input: call.arguments, user: read(user), tenant: read(tenant), resource: read(resource) }
      },
      decide: (request, forward) => decide(repeats, connecting, request, forward),
    })
}
