import { HoldpointError } from '#protocol'
import { beginCall, type Tracer } from '#telemetry'
import type { Call } from './call.js'

/** A service looking an action up for its own use would only crowd the trace. */
const LOOK_UPS = new Set(['read', 'tick'])

/** Gives each call a span, from now until it is answered. */
export function traceCalls(tracer: Tracer, calls: Call[]): void {
  for (const call of calls) {
    const { operation, sender, data } = call
    // The ledger has one operation for each stream, and its commands say what they are.
    const command = sender.role === 'service' ? (data as { type?: string }).type : undefined
    if (LOOK_UPS.has(command!)) continue
    const name = command ? `ledger ${command}` : operation
    const end = beginCall(tracer, data, { name, attributes: { 'holdpoint.caller.role': sender.role } })
    const [answer, fail] = [call.answer.bind(call), call.fail.bind(call)]
    call.answer = (result) => (answer(result), end(result))
    call.fail = (error) => (fail(error), end(undefined, error instanceof HoldpointError ? error.code : 'internal'))
  }
}
