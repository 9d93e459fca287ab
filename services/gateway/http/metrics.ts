import type { FastifyReply, FastifyRequest } from 'fastify'
import { Histogram } from 'prom-client'
import { registry, scrape } from '#telemetry'

const requests = new Histogram({
  name: 'holdpoint_http_request_seconds',
  help: 'How long the gateway took to answer, by route and status.',
  labelNames: ['method', 'route', 'status'],
  registers: [registry],
})

export class Metrics {
  readonly contentType = registry.contentType

  /** The label is the route's pattern, so nothing that a caller sends becomes part of a metric. */
  observe({ method, routeOptions }: FastifyRequest, { statusCode, elapsedTime }: FastifyReply): void {
    requests.observe({ method, route: routeOptions.url ?? 'other', status: statusCode }, elapsedTime / 1000)
  }

  render(): Promise<string> {
    return scrape()
  }
}
