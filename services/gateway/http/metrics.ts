import type { FastifyReply, FastifyRequest } from 'fastify'
import { Histogram, Registry } from 'prom-client'

export class Metrics {
  private readonly registry = new Registry()
  readonly contentType = this.registry.contentType
  private readonly requests = new Histogram({
    name: 'holdpoint_http_request_seconds',
    help: 'How long the gateway took to answer, by route and status.',
    labelNames: ['method', 'route', 'status'],
    registers: [this.registry],
  })

  /** The label is the route's pattern, so nothing that a caller sends becomes part of a metric. */
  observe({ method, routeOptions }: FastifyRequest, { statusCode, elapsedTime }: FastifyReply): void {
    this.requests.observe({ method, route: routeOptions.url ?? 'other', status: statusCode }, elapsedTime / 1000)
  }

  render(): Promise<string> {
    return this.registry.metrics()
  }
}
