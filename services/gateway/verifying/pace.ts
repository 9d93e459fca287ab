import { setTimeout as sleep } from 'node:timers/promises'

/** Work that may be done without a pause, after a rest. */
const BURST_MS = 20
/** Each wake-up has a cost of its own. */
const SHORTEST_PAUSE_MS = 50
const IDLE_UTILIZATION = 0.15

/** Holds some work to a share of this thread's time. */
export class Pace {
  private creditMs = BURST_MS
  private countedAt = performance.now()
  private wasIdle = false

  /** `shareOf` is told whether the thread had little else to do during the last pause. */
  constructor(
    private readonly shareOf: (isIdle: boolean) => number,
    private readonly signal: AbortSignal,
  ) {}

  async spend(workMs: number): Promise<void> {
    this.signal.throwIfAborted()
    const [now, share] = [performance.now(), this.shareOf(this.wasIdle)]
    this.creditMs = Math.min(BURST_MS, this.creditMs + (now - this.countedAt) * share) - workMs
    this.countedAt = now
    if (this.creditMs >= 0) return
    const before = performance.eventLoopUtilization()
    await sleep(Math.max(SHORTEST_PAUSE_MS, -this.creditMs / share), undefined, { signal: this.signal })
    this.wasIdle = performance.eventLoopUtilization(before).utilization < IDLE_UTILIZATION
  }
}

/** Gives false, at once, when `signal` aborts. */
export function rest(ms: number, signal: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal }).catch(() => false)
}
