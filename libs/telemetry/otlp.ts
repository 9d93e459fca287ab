import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { isSpanContextValid, ROOT_CONTEXT, SpanStatusCode, trace, type HrTime, type Link } from '@opentelemetry/api'
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http'
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources'
import {
  BatchSpanProcessor,
  TraceIdRatioBasedSampler,
  TracerProvider,
  type SpanExporter,
} from '@opentelemetry/sdk-trace'
import type { Logger } from 'pino'
import { messageOf } from '#protocol'
import { batching, sampledShare } from './otel-settings.js'
import { traceIdOf } from './trace-id.js'
import type { Exporting, Tracer } from './tracing.js'

const LAST_FLUSH_MS = 2000

/** The SDK would take a plain number that is earlier than the process's start for a reading of `performance.now()`. */
const timeOf = (ms: number): HrTime => [Math.floor(ms / 1000), Math.floor((ms % 1000) * 1e6)]

function linksTo(traceparent = ''): Link[] {
  const [, traceId = '', spanId = '', flags = ''] = /^00-(\w{32})-(\w{16})-([\da-f]{2})$/.exec(traceparent) ?? []
  const context = { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true }
  return isSpanContextValid(context) ? [{ context }] : []
}

/** The SDK says nothing when spans are lost. This says it once for each outage. */
function reporting(exporter: SpanExporter, log: Logger): SpanExporter {
  let isFailing = false
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !isFailing)
          log.warn({ event: 'traces_lost' }, `Traces cannot be sent, and are dropped: ${messageOf(result.error)}`)
        isFailing = result.error !== undefined
        done(result)
      }),
    shutdown: () => exporter.shutdown(),
  }
}

/** Nothing is registered globally, so a configuration's own use of OpenTelemetry is left alone. */
export function exportOtlp(log: Logger): Exporting {
  const processor = new BatchSpanProcessor({ exporter: reporting(new OTLPTraceExporter(), log), ...batching() })
  const sampler = new TraceIdRatioBasedSampler(sampledShare())
  const fromEnvironment = detectResources({ detectors: [envDetector] })

  function tracerOf(service: string): Tracer {
    let [traceId, spanId] = ['', '']
    const named = resourceFromAttributes({ 'service.name': `holdpoint-${service}`, 'holdpoint.service': service })
    const tracer = new TracerProvider({
      sampler,
      resource: defaultResource().merge(named).merge(fromEnvironment),
      spanProcessors: [processor],
      idGenerator: { generateTraceId: () => traceId, generateSpanId: () => spanId },
    }).getTracer('holdpoint')

    return (actionId, { name, startMs, endMs, attributes, failure, isRoot, traceparent }) => {
      const startTime = timeOf(startMs)
      traceId = traceIdOf(actionId)
      spanId = traceId.slice(-16)
      // Every service starts the same root, so the sampler gives each the same verdict. Only the ledger ever ends it.
      let span = tracer.startSpan(name, { startTime }, ROOT_CONTEXT)
      if (!span.isRecording()) return
      if (!isRoot) {
        spanId = randomBytes(8).toString('hex')
        span = tracer.startSpan(name, { startTime, links: linksTo(traceparent) }, trace.setSpan(ROOT_CONTEXT, span))
      }
      span.setAttributes({ 'holdpoint.action.id': actionId, 'error.type': failure, ...attributes })
      if (failure) span.setStatus({ code: SpanStatusCode.ERROR })
      span.end(timeOf(endMs))
    }
  }

  const flush = (): Promise<void> =>
    Promise.race([processor.shutdown().catch(() => undefined), sleep(LAST_FLUSH_MS, undefined, { ref: false })])
  return { tracerOf, flush }
}
