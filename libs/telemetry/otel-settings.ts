// OpenTelemetry's standard variables. Its trace SDK reads none, and the package that does brings every exporter along.
import type { BatchSpanProcessorOptions } from '@opentelemetry/sdk-trace'

export function setting(name: string): string | undefined {
  return process.env[`OTEL_${name}`]?.trim().toLowerCase() || undefined
}

/** As the standard asks, a value that makes no sense counts as none. */
function numberIn(name: string, least: number, most = 2 ** 31 - 1): number | undefined {
  const value = Number(setting(name))
  return value >= least && value <= most ? value : undefined
}

/** No trace has a parent outside the gate, so a sampler that goes by the parent is the same as one that does not. */
export function sampledShare(): number {
  const sampler = setting('TRACES_SAMPLER')?.replace(/^parentbased_/, '')
  if (sampler === 'traceidratio') return numberIn('TRACES_SAMPLER_ARG', 0, 1) ?? 1
  return sampler === 'always_off' ? 0 : 1
}

export function batching(): Omit<BatchSpanProcessorOptions, 'exporter'> {
  return {
    scheduledDelayMillis: numberIn('BSP_SCHEDULE_DELAY', 0),
    exportTimeoutMillis: numberIn('BSP_EXPORT_TIMEOUT', 1),
    maxQueueSize: numberIn('BSP_MAX_QUEUE_SIZE', 1),
    maxExportBatchSize: numberIn('BSP_MAX_EXPORT_BATCH_SIZE', 1),
  }
}
