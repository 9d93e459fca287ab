import {
  assertFaithful,
  HoldpointError,
  isTransient,
  limits,
  streamOf,
  type Action,
  type AnswerOf,
  type OperationName,
  type RequestOf,
} from '#protocol'
import type { Link } from './link.js'

const FIRST_PAUSE_MS = 50
const LAST_PAUSE_MS = 1000

/** Makes each call behave the same on every link: checked before it leaves, and retried until its deadline. */
export class Session {
  private readonly prefix = crypto.randomUUID().replaceAll('-', '').slice(-18)
  private count = 0
  isOpen = true

  constructor(
    private readonly link: Link,
    readonly timeoutMs: number,
  ) {}

  /** Whether trying again could help. */
  isPassing(error: unknown): boolean {
    return this.isOpen && isTransient(error)
  }

  async call<Name extends OperationName>(
    operation: Name,
    request: RequestOf<Name>,
    timeoutMs = this.timeoutMs,
  ): Promise<AnswerOf<Name>> {
    if (!this.isOpen) throw new HoldpointError('unavailable', 'The connection was closed')
    // A chunk is larger than any input may be.
    if (operation !== 'putChunk') assertSendable(request)
    const callId = this.prefix + (this.count++).toString(36)
    const deadline = performance.now() + timeoutMs
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LAST_PAUSE_MS)) {
      try {
        const remainingMs = Math.max(1, Math.floor(deadline - performance.now()))
        return (await this.link.send(operation, request, callId, remainingMs)) as AnswerOf<Name>
      } catch (error) {
        if (!this.isPassing(error) || performance.now() + pauseMs * 2 >= deadline) throw error
        await new Promise((resolve) => setTimeout(resolve, pauseMs))
        if (!this.isOpen) throw error
      }
    }
  }

  /** Gives the action once `isDone`, or as it stands when the time is up. It outlasts a restart of the gate. */
  async waitFor<Name extends 'get' | 'result'>(
    operation: Name,
    actionId: string,
    isDone: (action: Action) => boolean,
    timeoutMs: number,
  ): Promise<AnswerOf<Name>> {
    if (!(timeoutMs >= 0)) throw new HoldpointError('invalid_request', 'timeoutMs must be a number, 0 or more')
    const deadline = performance.now() + timeoutMs
    for (;;) {
      // Half the limit keeps each HTTP request under the idle timeout that proxies commonly have.
      const waitMs = Math.ceil(Math.max(0, Math.min(deadline - performance.now(), limits.waitMs / 2)))
      try {
        const action = await this.call(operation, { actionId, waitMs }, waitMs + this.timeoutMs)
        if (isDone(action) || performance.now() >= deadline) return action
      } catch (error) {
        if (!this.isPassing(error) || performance.now() >= deadline) throw error
      }
    }
  }

  close(): Promise<void> {
    this.isOpen = false
    return this.link.close()
  }
}

/** `JSON.stringify` would turn NaN into null and a Map into {}, and the gate would never know. */
export function assertSendable(request: object): void {
  if (typeof request !== 'object' || !request)
    throw new HoldpointError('invalid_request', 'The request must be an object')
  for (const field of Object.keys(request)) {
    const value = (request as Record<string, unknown>)[field]
    if (value !== undefined) assertFaithful(value, field)
  }
  if ('actionId' in request) streamOf(String(request.actionId))
}
