import {
  CALLS_PATH,
  errorFrom,
  HoldpointError,
  messageOf,
  operations,
  overHttp1,
  Packer,
  PendingCalls,
  writeCall,
  type OperationName,
  type WireAnswer,
  type WireError,
} from '#protocol'
import type { Link } from './link.js'

type Problem = Omit<WireError, 'message'> & { title: string; status: number; detail: string }

/** Sends the calls of one tick as one request, whose answers come back a line at a time as each is ready. */
export class HttpLink implements Link {
  private readonly base: string
  /** Each has the timer at which it is given up. */
  private readonly pending = new PendingCalls<NodeJS.Timeout>((timer) => clearTimeout(timer))
  private readonly requests = new Map<AbortController, string[]>()
  private readonly packer = new Packer((lane, json, ids) => void this.post(lane.split(' ')[0]!, json, ids))

  constructor(
    url: string,
    private readonly token: string,
  ) {
    this.base = url.replace(/\/+$/, '')
  }

  send(operation: OperationName, request: object, id: string, timeoutMs: number): Promise<unknown> {
    // A proxy may hold back a response until it is whole, so a long wait shares its request with nothing.
    const lane = operations[operation].waits && 'waitMs' in request ? `${operation} ${id}` : operation
    const timer = setTimeout(() => this.giveUp([id], 'it did not answer in time'), timeoutMs)
    return this.pending.add(id, timer, () =>
      this.packer.add(lane, writeCall(id, JSON.stringify(request), timeoutMs), id),
    )
  }

  close(): Promise<void> {
    this.giveUp([...this.pending.ids()], 'the connection was closed')
    return Promise.resolve()
  }

  private async post(operation: string, body: string, ids: string[]): Promise<void> {
    const calls = ids.map((id) => this.pending.get(id))
    if (calls.every((call) => !call)) return
    const controller = new AbortController()
    this.requests.set(controller, ids)
    let failure: unknown
    try {
      const headers = { authorization: `Bearer ${this.token}`, 'content-type': 'application/json' }
      // A redirect is never followed. Not every runtime's `fetch` accepts 'error'.
      const options = { method: 'POST', headers, body, signal: controller.signal, redirect: 'manual' } as const
      const response = await fetch(`${this.base}${CALLS_PATH}/${operation}`, { ...overHttp1(), ...options })
      if (response.ok) await this.readAnswers(response)
      else failure = await problemOf(response)
    } catch (cause) {
      failure = this.unreachable(messageOf((cause as Error).cause ?? cause))
    }
    this.requests.delete(controller)
    // A call that has been tried again since is another request's to answer.
    const unanswered = ids.filter((id, index) => calls[index] && this.pending.get(id) === calls[index])
    for (const id of unanswered) this.pending.fail(id, failure ?? this.unreachable('its answer was cut short'))
  }

  private async readAnswers({ body }: Response): Promise<void> {
    const decoder = new TextDecoder()
    let rest = ''
    for await (const chunk of body as AsyncIterable<Uint8Array>) {
      const lines = decoder.decode(chunk, { stream: true }).split('\n')
      lines[0] = rest + lines[0]
      rest = lines.pop()!
      for (const line of lines) this.pending.settle(JSON.parse(line) as WireAnswer)
    }
  }

  private giveUp(ids: string[], why: string): void {
    for (const id of ids) this.pending.fail(id, this.unreachable(why))
    for (const [controller, carried] of this.requests)
      if (!carried.some((id) => this.pending.get(id))) controller.abort()
  }

  private unreachable(why: string): HoldpointError {
    return new HoldpointError('unavailable', `Cannot reach the gate at ${this.base}: ${why}`)
  }
}

async function problemOf(response: Response): Promise<HoldpointError> {
  const { title, status, detail, ...error } = ((await response.json().catch(() => null)) ?? {}) as Problem
  if (typeof error.code === 'string' && typeof detail === 'string') return errorFrom({ message: detail, ...error })
  return new HoldpointError('unavailable', `${response.url} answered ${response.status}, and not as a gate would`)
}
