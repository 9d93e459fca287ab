import {
  CALL_ID_HEADER,
  errorFrom,
  HoldpointError,
  messageOf,
  operations,
  TIMEOUT_HEADER,
  type OperationName,
  type WireError,
} from '#protocol'
import type { Link } from './link.js'

type Problem = Omit<WireError, 'message'> & { title: string; status: number; detail: string }

export class HttpLink implements Link {
  private readonly base: string
  private readonly inFlight = new Set<AbortController>()

  constructor(
    url: string,
    private readonly token: string,
  ) {
    this.base = url.replace(/\/+$/, '')
  }

  async send(operation: OperationName, request: object, callId: string, timeoutMs: number): Promise<unknown> {
    const controller = new AbortController()
    const timer = setTimeout(() => controller.abort(new Error('it did not answer in time')), timeoutMs)
    this.inFlight.add(controller)
    let response: Response
    let answer: unknown
    try {
      const { url, method, body } = this.address(operation, request)
      const headers = {
        authorization: `Bearer ${this.token}`,
        [CALL_ID_HEADER]: callId,
        [TIMEOUT_HEADER]: String(timeoutMs),
        ...(body && { 'content-type': 'application/json' }),
      }
      response = await fetch(url, { method, headers, body, signal: controller.signal, redirect: 'error' })
      answer = await response.json()
    } catch (cause) {
      const reason = messageOf((cause as Error).cause ?? cause)
      throw new HoldpointError('unavailable', `Cannot reach the gate at ${this.base}: ${reason}`, { cause })
    } finally {
      clearTimeout(timer)
      this.inFlight.delete(controller)
    }
    return readAnswer(response, answer)
  }

  close(): Promise<void> {
    for (const controller of this.inFlight) controller.abort(new Error('the connection was closed'))
    return Promise.resolve()
  }

  private address(operation: OperationName, request: object): { url: string; method: string; body?: string } {
    const { method, path } = operations[operation]
    const { actionId, ...others } = request as Record<string, string | undefined>
    const url = this.base + path.replace(':actionId', () => encodeURIComponent(actionId!))
    const fields = path.includes(':actionId') ? others : request
    if (method === 'POST') return { url, method, body: JSON.stringify(fields) }
    const query = new URLSearchParams(
      Object.entries(fields).filter((entry): entry is [string, string] => entry[1] !== undefined),
    )
    return { url: query.size > 0 ? `${url}?${query.toString()}` : url, method }
  }
}

function readAnswer(response: Response, answer: unknown): unknown {
  // A denial is an answer, although its status is 403.
  if (response.ok || (answer as { status?: unknown } | null)?.status === 'denied') return answer
  const { title, status, detail, ...error } = (answer ?? {}) as Problem
  if (typeof error.code === 'string' && typeof detail === 'string') throw errorFrom({ ...error, message: detail })
  throw new HoldpointError('unavailable', `${response.url} answered ${response.status}, and not as a gate would`)
}
