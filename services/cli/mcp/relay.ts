import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { ErrorCode, type JSONRPCMessage, type RequestId } from '@modelcontextprotocol/sdk/types.js'
import { OUTCOME_UNKNOWN } from '#mcp'
import { HoldpointError, messageOf, wasNeverSent } from '#protocol'
import { note, visible } from '../output.js'

const PROBE_ID = 'holdpoint-probe'
const FAREWELL_MS = 1000

const complain = (error: unknown): void => note(`holdpoint mcp: ${visible(messageOf(error))}`)

/** Whether a request that could not be sent is sure not to have been acted on. */
function wasTurnedAway(error: unknown): boolean {
  if (error instanceof StreamableHTTPError) return error.code! >= 400 && error.code! < 500 && error.code !== 408
  return wasNeverSent(error)
}

/** Passes messages between one client and its server, and answers for a server that no longer can. */
export class Relay {
  /** Settles once the client has gone and the server has been let go. */
  readonly ended: Promise<void>
  /** The method of each request that the server has yet to answer. */
  private readonly open = new Map<RequestId, string>()
  private hasExited = false
  private isProbing = false

  constructor(
    private readonly client: Transport,
    private readonly server: Transport,
  ) {
    client.onmessage = (message) => this.toServer(message)
    client.onerror = complain
    server.onmessage = (message) => this.toClient(message)
    server.onerror = (error) => void (this.hasExited || (complain(error), this.probe()))
    server.onclose = () => {
      if (this.hasExited) return
      complain('The server has exited')
      this.hasExited = true
      // The guard then asks for the tools again before it spends an approval, and learns that there is no server.
      this.toClient({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' })
      this.failAll('The MCP server exited before it answered.')
    }
    this.ended = new Promise((resolve) => (client.onclose = () => resolve(this.letGo())))
  }

  async start(): Promise<void> {
    await this.server.start().catch((cause: unknown) => {
      throw new HoldpointError('usage', `Cannot start the MCP server: ${messageOf(cause)}`, { cause })
    })
    await this.client.start()
  }

  private toServer(message: JSONRPCMessage): void {
    let id: RequestId | undefined
    if ('method' in message && 'id' in message) this.open.set((id = message.id), message.method)
    else if ('method' in message && message.method === 'notifications/cancelled')
      this.open.delete(message.params?.requestId as RequestId)
    if (this.hasExited)
      return this.fail(id, ErrorCode.ConnectionClosed, 'The MCP server has exited, and must be restarted.')
    this.server.send(message).catch((error: unknown) => {
      if (wasTurnedAway(error))
        this.fail(id, ErrorCode.ConnectionClosed, `The MCP server did not take the request: ${messageOf(error)}`)
      else this.fail(id, OUTCOME_UNKNOWN, 'The connection to the MCP server was lost.')
    })
  }

  private toClient(message: JSONRPCMessage): void {
    let relatedRequestId: RequestId | undefined
    if (!('method' in message)) {
      const method = this.open.get(message.id!)
      if (!this.open.delete(message.id!)) return
      if (method === 'initialize' && 'result' in message)
        this.server.setProtocolVersion?.(String(message.result.protocolVersion))
    } else if ('id' in message || message.method === 'notifications/progress') {
      // An HTTP client need have no stream open but that of a request.
      relatedRequestId = [...this.open.keys()].at(-1)
    }
    this.client.send(message, { relatedRequestId }).catch(complain)
  }

  /** The SDK does not say whose stream broke, so the server is asked whether it is still there. */
  private probe(): void {
    if (this.isProbing || this.open.size === 0 || !(this.server instanceof StreamableHTTPClientTransport)) return
    this.isProbing = true
    void this.server
      .send({ jsonrpc: '2.0', id: PROBE_ID, method: 'ping' })
      .catch(() => this.failAll('The connection to the MCP server was lost.'))
      .finally(() => (this.isProbing = false))
  }

  private fail(id: RequestId | undefined, code: number, message: string): void {
    if (id !== undefined) this.toClient({ jsonrpc: '2.0', id, error: { code, message } })
  }

  private failAll(message: string): void {
    for (const id of [...this.open.keys()]) this.fail(id, OUTCOME_UNKNOWN, message)
  }

  private async letGo(): Promise<void> {
    this.hasExited = true
    if (this.server instanceof StreamableHTTPClientTransport) {
      const patience = new Promise((resolve) => setTimeout(resolve, FAREWELL_MS))
      await Promise.race([this.server.terminateSession().catch(() => undefined), patience])
    }
    await this.server.close()
  }
}
