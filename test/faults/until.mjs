import { setTimeout as sleep } from 'node:timers/promises'

/** Far longer than any recovery takes, so that a slow machine does not pass for a gate that is stuck. */
const PATIENCE_MS = 120_000

export class Stalled extends Error {}

/** Polls until `check` gives something truthy without throwing, and gives that. */
export async function until(what, check, patienceMs = PATIENCE_MS) {
  for (const deadline = performance.now() + patienceMs; ; await sleep(100)) {
    let why = ''
    try {
      const result = await check()
      if (result) return result
    } catch (error) {
      why = `: ${error.message}`
    }
    if (performance.now() > deadline)
      throw new Stalled(`It was not true after ${patienceMs / 1000} s that ${what}${why}`)
  }
}
