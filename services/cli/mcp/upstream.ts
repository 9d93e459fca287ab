import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { HoldpointError } from '#protocol'

/** Gives a function that makes a new connection to the server. Nothing that it sends or passes on holds the gate's token. */
export function upstreamOf(command: string[], url: string | undefined, gateToken: string): () => Transport {
  if (command.length > 0 === (url !== undefined))
    throw new HoldpointError('usage', "Give either the server's command after --, or its address with --upstream")
  const bearer = process.env.HOLDPOINT_MCP_UPSTREAM_TOKEN
  if ([...command, url, bearer].some((text) => text?.includes(gateToken)))
    throw new HoldpointError('usage', 'The server must not be given HOLDPOINT_TOKEN')

  if (url === undefined) {
    const kept = Object.entries(process.env).filter(
      ([name, value]) => !name.startsWith('HOLDPOINT_') && !value!.includes(gateToken),
    )
    const env = Object.fromEntries(kept) as Record<string, string>
    return () => new StdioClientTransport({ command: command[0]!, args: command.slice(1), env })
  }
  if (!/^https?:\/\/[^/@]+(\/|$)/i.test(url) || !URL.canParse(url))
    throw new HoldpointError('usage', '--upstream must be an http:// or https:// address without a user or password')
  const requestInit = bearer ? { headers: { authorization: `Bearer ${bearer}` } } : undefined
  return () => new StreamableHTTPClientTransport(new URL(url), { requestInit })
}
