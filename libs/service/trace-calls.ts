import { HoldpointError } from '#protocol'
import { beginCall, type Tracer } from '#telemetry'
import type { Call, Delivery, JetStreamServer } from '#transport'

/** A service looking an action up for its own use would only crowd the trace. */
const LOOK_UPS = new Set(['read', 'tick'])

function traceCall(tracer: Tracer, call: Call): void {
  const { operation, sender, data } = call
  // The ledger has one operation for each stream, and its commands say what they are.
  const command = sender.role === 'service' ? (data as { type?: string }).type : undefined
  if (LOOK_UPS.has(command!)) return
  const name = command ? `ledger ${command}` : operation
  const end = beginCall(tracer, data, { name, attributes: { 'holdpoint.caller.role': sender.role } })
  const [answer, fail] = [call.answer.bind(call), call.fail.bind(call)]
  call.answer = (result) => (answer(result), end(result))
  call.fail = (error) => (fail(error), end(undefined, error instanceof HoldpointError ? error.code : 'internal'))
}

/** Gives each call a span, from its handler to its answer. It wraps the handlers, so an untraced call pays nothing. */
export function traceCalls(tracer: Tracer, transport: JetStreamServer): void {
  const handlers = transport.getHandlers()
  for (const [pattern, handle] of handlers) {
    handlers.set(pattern, (batch: (Call | Delivery)[]) => {
      for (const each of batch) if ('answer' in each) traceCall(tracer, each)
      return handle(batch)
    })
  }
}
