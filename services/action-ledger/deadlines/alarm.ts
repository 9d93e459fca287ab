import { HoldpointError } from '#protocol'

/** Deadlines that fall close together share a query. */
export const SLACK_MS = 20
export const RETRY_MS = 1000

/** Runs a round of work at the earliest time that it has been given, for as long as the term lasts. */
export class Alarm {
  private atMs = Infinity
  private timer?: NodeJS.Timeout
  private wake?: () => void

  constructor(
    private readonly signal: AbortSignal,
    private readonly longestSleepMs: number,
  ) {
    signal.addEventListener('abort', () => this.ring())
  }

  setFor(atMs: number): void {
    if (atMs >= this.atMs) return
    this.atMs = atMs
    if (this.wake) this.arm()
  }

  /** The ids that are due now. The alarm is set for the first that is not. */
  takeDue(rows: { id: string; atMs: number }[]): string[] {
    const now = Date.now()
    for (const { atMs } of rows) if (atMs > now) this.setFor(atMs + SLACK_MS)
    return rows.filter(({ atMs }) => atMs <= now).map(({ id }) => id)
  }

  /** The first round is at once. A time that is given during a round counts for the next. */
  async repeat(round: () => Promise<void>): Promise<void> {
    while (!this.signal.aborted) {
      this.atMs = Infinity
      await round().catch((error: unknown) => {
        if (!(error instanceof HoldpointError)) throw error
        this.setFor(Date.now() + RETRY_MS)
      })
      if (this.signal.aborted) return
      await new Promise<void>((resolve) => {
        this.wake = resolve
        this.arm()
      })
    }
  }

  private arm(): void {
    clearTimeout(this.timer)
    this.timer = setTimeout(() => this.ring(), Math.max(0, Math.min(this.atMs - Date.now(), this.longestSleepMs)))
  }

  private ring(): void {
    clearTimeout(this.timer)
    this.wake?.()
    this.wake = undefined
  }
}
