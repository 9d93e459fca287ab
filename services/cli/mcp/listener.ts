import { hash, timingSafeEqual } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { cannotListen, HoldpointError, messageOf } from '#protocol'
import type { Relay } from './relay.js'

const HOST = '127.0.0.1'
const MAX_SESSIONS = 32

interface Session {
  transport: StreamableHTTPServerTransport
  relay: Relay
  openRequests: number
}

function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) return void response.destroy()
  response.writeHead(status, {
    'content-type': 'application/json',
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
  })
  response.end(JSON.stringify({ jsonrpc: '2.0', id: null, error: { code: -32_000, message } }))
}

/** Streamable HTTP towards clients. Each session has its own connection to the server, as it would without the proxy. */
export class Listener {
  /** The one that was used last comes last. */
  private readonly sessions = new Map<string, Session>()
  private readonly server = createServer((request, response) => {
    this.handle(request, response).catch((error: unknown) => refuse(response, 500, messageOf(error)))
  })

  constructor(
    private readonly secret: string,
    private readonly relayFor: (client: Transport) => Relay,
  ) {}

  async listen(port: number): Promise<string> {
    await once(this.server.listen(port, HOST), 'listening').catch(cannotListen(HOST, port, '--listen'))
    return `http://${HOST}:${(this.server.address() as AddressInfo).port}/mcp`
  }

  async close(): Promise<void> {
    this.server.close()
    await Promise.all(
      [...this.sessions.values()].map(({ transport, relay }) => transport.close().then(() => relay.ended)),
    )
  }

  private async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { authorization = '', origin, 'mcp-session-id': id } = request.headers
    const digests = [/^Bearer +(.+)$/i.exec(authorization)?.[1] ?? '', this.secret].map((text) =>
      hash('sha256', text, 'buffer'),
    )
    if (origin !== undefined) return refuse(response, 403, 'Web pages may not call this server')
    if (!timingSafeEqual(digests[0]!, digests[1]!))
      return refuse(response, 401, 'Send HOLDPOINT_MCP_TOKEN as a bearer token')
    if (request.url?.split('?')[0] !== '/mcp') return refuse(response, 404, 'The server is at /mcp')
    if (typeof id !== 'string') return this.open(request, response)

    const session = this.sessions.get(id)
    if (!session) return refuse(response, 404, 'Session not found')
    this.sessions.delete(id)
    this.sessions.set(id, session)
    session.openRequests++
    response.once('close', () => session.openRequests--)
    await session.transport.handleRequest(request, response)
  }

  /** Many clients leave without ending their session, so the one that has been idle longest makes room. */
  private async open(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: async (id) => {
        if (this.sessions.size >= MAX_SESSIONS) {
          const idle = [...this.sessions].find(([, { openRequests }]) => openRequests === 0)
          if (!idle) throw new HoldpointError('overloaded', `All ${MAX_SESSIONS} sessions are in use`)
          this.sessions.delete(idle[0])
          void idle[1].transport.close()
        }
        const relay = this.relayFor(transport)
        this.sessions.set(id, { transport, relay, openRequests: 0 })
        void relay.ended.then(() => this.sessions.delete(id))
        await relay.start().catch((error: unknown) => {
          this.sessions.delete(id)
          throw error
        })
      },
    })
    await transport.handleRequest(request, response)
  }
}
