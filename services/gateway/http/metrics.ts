import type { FastifyReply, FastifyRequest } from 'fastify'
import { HoldpointError } from '#protocol'
import { beginCall, histogram, LATENCY_BOUNDS, registry, scrape, tracerOf } from '#telemetry'

const requests = histogram(
  'holdpoint_http_request_seconds',
  'How long the gateway took to answer, by route and status.',
  ['method', 'route', 'status'],
  LATENCY_BOUNDS,
)

/** What the gateway records of its requests. Each goes by its route's pattern, and never by what the caller sent. */
export class Metrics {
  readonly contentType = registry.contentType
  private readonly tracer = tracerOf('gateway')

  observe({ method, routeOptions }: FastifyRequest, { statusCode, elapsedTime }: FastifyReply): void {
    requests(method, routeOptions.url ?? 'other', String(statusCode)).observe(elapsedTime / 1000)
  }

  /** Gives the request a span in its action's trace, with a link to the caller's own. */
  trace(request: FastifyRequest, data: unknown, answer: Promise<unknown>): Promise<unknown> {
    if (!this.tracer) return answer
    const { method, routeOptions, headers } = request
    const name = `${method} ${routeOptions.url}`
    const end = beginCall(this.tracer, data, { name, traceparent: headers.traceparent?.toString() })
    answer.then(end, (error) => end(undefined, error instanceof HoldpointError ? error.code : 'internal'))
    return answer
  }

  render(): Promise<string> {
    return scrape()
  }
}
