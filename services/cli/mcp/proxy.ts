import { once } from 'node:events'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { connect, type Gate } from '#client'
import { mcpGuard } from '#mcp'
import { HoldpointError, isTransient, messageOf } from '#protocol'
import { agentToken, gateUrl, type AgentOptions } from '../agent.js'
import type { Context } from '../context.js'
import { note } from '../output.js'
import { Relay } from './relay.js'
import { upstreamOf } from './upstream.js'

export interface ProxyOptions extends AgentOptions {
  resource?: string
  upstream?: string
  listen?: number
}

const SHORTEST_SECRET = 16

export async function proxy(context: Context, command: string[], options: ProxyOptions): Promise<void> {
  const { upstream: url, listen: port, retryWindow: retryWindowMs, ...subject } = options
  const token = agentToken()
  const upstream = upstreamOf(command, url, token)
  const secret = process.env.HOLDPOINT_MCP_TOKEN?.trim() ?? ''
  if (port !== undefined && (secret.length < SHORTEST_SECRET || secret === token)) {
    const rule = `a secret of its own, of at least ${SHORTEST_SECRET} characters, for clients to send`
    throw new HoldpointError('usage', `--listen needs HOLDPOINT_MCP_TOKEN: ${rule}`)
  }

  let gate: Promise<Gate> | undefined
  const connecting = async (): Promise<Gate> =>
    (gate ??= connect({ url: gateUrl(context), token }).catch((error: unknown) => {
      gate = undefined
      throw error
    }))
  // A wrong setting shows now. A gate that is down may be back by the first call.
  await connecting().catch((error: unknown) => {
    if (!isTransient(error)) throw error
    note(`holdpoint mcp: ${messageOf(error)}`)
  })
  const guard = mcpGuard(connecting, { ...subject, retryWindowMs, scope: url ?? command })
  const relayFor = (client: Transport): Relay => new Relay(guard(client), upstream())
  const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')])

  if (port === undefined) {
    const client = new StdioServerTransport()
    const relay = relayFor(client)
    await relay.start()
    void Promise.race([stopped, once(process.stdin, 'end')]).finally(() => void client.close())
    return relay.ended
  }
  const listener = new (await import('./listener.js')).Listener(secret, relayFor)
  context.show({ url: await listener.listen(port) }, ({ url }) => `Listening on ${url}`)
  await stopped
  await listener.close()
}
