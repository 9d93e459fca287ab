import type { Logger } from 'pino'
import { isActionId } from '#protocol'
import { setting } from './otel-settings.js'

/** One span of an action's trace. Times are milliseconds since 1970. */
export interface Step {
  name: string
  startMs: number
  endMs: number
  /** Never an input, a result, a capability, a token or an error's message. */
  attributes?: Record<string, string | number | undefined>
  /** The code of what went wrong. */
  failure?: string
  /** The action's whole life, and the parent of every other span. */
  isRoot?: true
  /** A caller's own trace, to link to. */
  traceparent?: string
}

export type Tracer = (actionId: string, step: Step) => void

export interface Exporting {
  tracerOf(service: string): Tracer
  flush(): Promise<void>
}

let exporting: Exporting | undefined

/** Loads OpenTelemetry only if its standard variables name somewhere to send traces. */
export async function startTracing(log: Logger): Promise<Exporting | undefined> {
  const otlp = (name: string): string | undefined =>
    setting(`EXPORTER_OTLP_TRACES_${name}`) ?? setting(`EXPORTER_OTLP_${name}`)
  const isWanted = (setting('TRACES_EXPORTER') ?? 'otlp').split(/\s*,\s*/).includes('otlp')
  if (!otlp('ENDPOINT') || !isWanted || setting('SDK_DISABLED') === 'true') return undefined
  // A platform may set these for every process, and a wrong one is no reason to keep the gate shut.
  if (otlp('PROTOCOL') === 'grpc') log.warn('No traces are sent: Holdpoint speaks OTLP over HTTP, and not over gRPC')
  // The exporter would send to localhost in its place.
  else if (!/^https?:\/\//.test(otlp('ENDPOINT')!) || !URL.canParse(otlp('ENDPOINT')!))
    log.warn('No traces are sent: the OTLP endpoint must be an http or https URL, such as http://collector:4318')
  else exporting = (await import('./otlp.js')).exportOtlp(log)
  return exporting
}

/** Undefined while tracing is off, so that callers can skip all of the work. */
export function tracerOf(service: string): Tracer | undefined {
  return exporting?.tracerOf(service)
}

type Fields = { actionId?: unknown; capability?: unknown; action?: { actionId?: unknown } } | null | undefined

/** These say that the caller has no such action, so it gets no span in that action's trace either. */
const NOT_THEIRS = new Set(['not_found', 'capability_invalid', 'forbidden', 'unauthenticated'])

function actionIn(fields: Fields): string | undefined {
  const { actionId, action, capability } = fields ?? {}
  const named = actionId ?? action?.actionId ?? (typeof capability === 'string' && capability.split('.')[1])
  return typeof named === 'string' && isActionId(named) ? named : undefined
}

/** Begins the span of one call. End it with the answer or the error's code; a call that names no action leaves none. */
export function beginCall(
  tracer: Tracer,
  data: unknown,
  step: Pick<Step, 'name' | 'attributes' | 'traceparent'>,
): (answer: unknown, failure?: string) => void {
  const [startMs, began] = [Date.now(), performance.now()]
  return (answer, failure) => {
    const actionId = actionIn(data as Fields) ?? actionIn(answer as Fields)
    if (actionId && !NOT_THEIRS.has(failure!))
      tracer(actionId, { ...step, startMs, endMs: startMs + performance.now() - began, failure })
  }
}
