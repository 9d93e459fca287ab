import { randomBytes, randomUUID } from 'node:crypto'

/**
 * Keeps `inFlight` round trips going for `seconds`. The clock stops only after `settle`, so work that was left for
 * later counts against the rate.
 */
export async function measure(roundTrip, { inFlight, seconds, settle }) {
  const latencies = []
  const startedAt = performance.now()
  const stopAt = startedAt + seconds * 1000

  async function worker() {
    for (let now = performance.now(); now < stopAt;) {
      const result = await roundTrip()
      if (result !== 'ok') throw new Error(`A round trip gave ${result}`)
      const before = now
      now = performance.now()
      latencies.push(now - before)
    }
  }

  await Promise.all(Array.from({ length: inFlight }, worker))
  await settle()
  const elapsedSeconds = (performance.now() - startedAt) / 1000
  const sorted = Float64Array.from(latencies).sort()
  const percentile = (share) => Number(sorted[Math.floor(sorted.length * share)].toFixed(1))
  return { perSecond: Math.round(sorted.length / elapsedSeconds), p50Ms: percentile(0.5), p99Ms: percentile(0.99) }
}

export const median = (values) => Float64Array.from(values).sort()[values.length >> 1]

/** Runs `trial` one at a time, and gives the median time from its call of `start` to its end. */
export async function medianMs(trial, trials = 100) {
  const times = []
  while (times.length < trials) {
    let startedAt
    await trial(() => (startedAt = performance.now()))
    times.push(performance.now() - startedAt)
  }
  return Number(median(times).toFixed(1))
}

/** The same for the gate and for each peer: a warm-up, the rate with many in flight, and the median of one alone. */
export async function rateAndLatency(roundTrip, { inFlight = 256, seconds = 10, settle = () => {} } = {}) {
  await measure(roundTrip, { inFlight: Math.min(64, inFlight), seconds: Math.min(3, seconds), settle })
  const busy = await measure(roundTrip, { inFlight, seconds, settle })
  const alone = await measure(roundTrip, { inFlight: 1, seconds: seconds / 2, settle })
  return { perSecond: busy.perSecond, aloneMs: alone.p50Ms }
}

export function sampleInput(noteLength = 200) {
  return { orderId: randomUUID(), amount: 200, note: randomBytes(Math.ceil(noteLength * 0.75)).toString('base64') }
}
