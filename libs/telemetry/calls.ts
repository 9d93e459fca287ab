import { counter, histogram, LATENCY_BOUNDS, type Count, type Spread } from './tallies.js'

const calls = counter('holdpoint_calls_total', 'Calls, by operation and outcome: `ok`, or the code of the error.', [
  'operation',
  'outcome',
])
const seconds = histogram(
  'holdpoint_call_seconds',
  'How long a service took to answer a call with `ok`, any waiting that the caller asked for included.',
  ['operation'],
  LATENCY_BOUNDS,
)

const answered = new Map<string, { count: Count; spread: Spread }>()

/** `arrivedAt` is on `performance.now()`'s clock. The operation is one that a service has attached, so there are few. */
export function countAnswer(operation: string, arrivedAt: number): void {
  let series = answered.get(operation)
  if (!series) {
    answered.set(operation, (series = { count: calls(operation, 'ok'), spread: seconds(operation) }))
    // Prometheus sees no increase in a series that first appears with its count.
    for (const code of ['overloaded', 'internal']) calls(operation, code)
  }
  series.count.value++
  series.spread.observe((performance.now() - arrivedAt) / 1000)
}

export function countRefusal(operation: string, code: string): void {
  calls(operation, code).value++
}
