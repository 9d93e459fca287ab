import type { Transport, TransportSendOptions } from '@modelcontextprotocol/sdk/shared/transport.js'
import type { JSONRPCMessage, JSONRPCRequest, MessageExtraInfo, RequestId } from '@modelcontextprotocol/sdk/types.js'
import { stringify as canonicalize } from 'safe-stable-stringify'
import { isRefusal, notRun } from '#adapters'
import { assertFaithful, type ActionRequest } from '#protocol'
import type { Answer } from './decide.js'
import { Flights, type Flight } from './flights.js'
import { OUTCOME_UNKNOWN, refusal, toolError, type Reply } from './replies.js'
import { ToolList } from './tool-list.js'

export interface ToolCall {
  name: string
  arguments: Record<string, unknown>
}

interface Rules {
  retryWindowMs: number
  requestOf(call: ToolCall, extra?: MessageExtraInfo): ActionRequest
  decide(request: ActionRequest, forward: (input: unknown) => Promise<Reply>): Promise<Answer>
}

/** The requests that are known to start no tool. Any other could, so it does not pass. */
const HARMLESS =
  /^(initialize|ping|tools\/list|prompts\/(list|get)|resources\/(list|read|templates\/list|(un)?subscribe)|completion\/complete|logging\/setLevel)$/
const METHOD_NOT_FOUND = -32_601

/** Stands between a server and its transport. The server gets a tool call only once the gate has said "go". */
export class GuardedTransport implements Transport {
  onclose?: Transport['onclose']
  onerror?: Transport['onerror']
  onmessage?: Transport['onmessage']

  private readonly flights: Flights
  private readonly tools = new ToolList()
  /** What the server has been asked, under ids that no client can know or collide with. */
  private readonly asked = new Map<RequestId | undefined, { flight: Flight; settle(reply: Reply): void }>()
  private initializeId?: RequestId

  constructor(
    private readonly inner: Transport,
    private readonly rules: Rules,
  ) {
    this.flights = new Flights((id, reply) => this.deliver(id, reply), rules.retryWindowMs)
  }

  get sessionId(): string | undefined {
    return this.inner.sessionId
  }

  start(): Promise<void> {
    const { inner } = this
    const { onclose, onerror } = inner
    inner.onmessage = (message, extra) => this.receive(message, extra)
    inner.onerror = (error) => (onerror?.(error), this.onerror?.(error))
    inner.onclose = () => (onclose?.(), this.flights.drain(() => this.onclose?.()))
    return inner.start()
  }

  close(): Promise<void> {
    return this.inner.close()
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if ('method' in message) {
      if (message.method === 'notifications/tools/list_changed') this.tools.forget()
      const waiters = this.asked.get(options?.relatedRequestId)?.flight.waiters
      return this.inner.send(message, waiters ? { ...options, relatedRequestId: [...waiters.keys()].at(-1) } : options)
    }
    const asked = this.asked.get(message.id)
    // The server may be gone, and asking for its tools again finds that out before an approval is spent.
    if (asked && 'error' in message) this.tools.forget()
    if (asked) return asked.settle('error' in message ? { error: message.error } : { result: message.result })
    if ('result' in message && message.id === this.initializeId) {
      this.initializeId = undefined
      // A task goes on after its call has been answered, so its outcome would never be recorded.
      const { tasks, ...capabilities } = (message.result.capabilities ?? {}) as Record<string, unknown>
      return this.inner.send({ ...message, result: { ...message.result, capabilities } }, options)
    }
    return this.inner.send(message, options)
  }

  private receive(message: JSONRPCMessage, extra?: MessageExtraInfo): void {
    if (!('method' in message)) return this.onmessage?.(message, extra)
    const { method } = message
    if (!('id' in message)) {
      if (method === 'notifications/cancelled' && this.flights.leave(message.params?.requestId as RequestId)) return
      return method.startsWith('notifications/') ? this.onmessage?.(message, extra) : undefined
    }
    if (method === 'tools/call') return this.call(message, extra)
    if (method === 'initialize') this.initializeId = message.id
    if (HARMLESS.test(method)) return this.onmessage?.(message, extra)
    void this.deliver(message.id, { error: { code: METHOD_NOT_FOUND, message: `The gate does not pass ${method}` } })
  }

  private call({ id, params = {} }: JSONRPCRequest, extra?: MessageExtraInfo): void {
    const { name, arguments: input = {} } = params
    if (typeof name !== 'string' || typeof input !== 'object' || !input || Array.isArray(input))
      return void this.deliver(id, refusal('invalid', "It needs a tool's name, and arguments that are a JSON object."))
    // The rest of `_meta` is not reviewed, so it must not steer the tool.
    const progressToken = params._meta?.progressToken
    const meta = progressToken === undefined ? {} : { _meta: { progressToken } }

    const run = async (request: ActionRequest, flight: Flight): Promise<Answer> => {
      const fault = await this.tools.faultOf(name, input, (page) => this.ask('tools/list', page, flight, extra))
      if (fault) return { reply: fault, hasStarted: false }
      return this.rules.decide(request, (input) =>
        this.ask('tools/call', { name, arguments: input, ...meta }, flight, extra),
      )
    }
    try {
      assertFaithful(input, 'arguments')
      const request = this.rules.requestOf({ name, arguments: input as ToolCall['arguments'] }, extra)
      this.flights.join(canonicalize(request), id, (flight) =>
        run(request, flight).catch((error: unknown) => ({ reply: this.failure(error), hasStarted: false })),
      )
    } catch (error) {
      void this.deliver(id, this.failure(error))
    }
  }

  private ask(
    method: string,
    params: JSONRPCRequest['params'],
    flight: Flight,
    extra?: MessageExtraInfo,
  ): Promise<Reply> {
    const { signal } = flight.abandoned
    if (signal.aborted) return Promise.resolve(refusal('cancelled', 'It was cancelled.'))
    return new Promise((resolve) => {
      const id = crypto.randomUUID()
      const settle = (reply: Reply): void => {
        this.asked.delete(id)
        signal.removeEventListener('abort', cancel)
        resolve(reply)
      }
      const cancel = (): void => {
        this.onmessage?.({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: id } })
        settle({ error: { code: OUTCOME_UNKNOWN, message: 'The client cancelled it.' } })
      }
      signal.addEventListener('abort', cancel)
      this.asked.set(id, { flight, settle })
      this.onmessage?.({ jsonrpc: '2.0', id, method, params }, extra)
    })
  }

  private failure(error: unknown): Reply {
    if (isRefusal(error)) {
      const { message, ...about } = notRun(error)
      return toolError(message, about)
    }
    this.onerror?.(error as Error)
    return toolError('This call failed before it reached the server.', { status: 'unavailable', code: 'internal' })
  }

  private deliver(id: RequestId, reply: Reply): Promise<boolean> {
    return this.inner.send({ jsonrpc: '2.0', id, ...reply }).then(
      () => true,
      (error: Error) => (this.onerror?.(error), false),
    )
  }
}
