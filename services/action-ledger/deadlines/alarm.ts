/** Even with nothing due, the read model is looked at this often, which notices one that was restored or dropped. */
const LONGEST_SLEEP_MS = 5000

/** Sleeps until the earliest time that it has been given. */
export class Alarm {
  private atMs = Infinity
  private timer?: NodeJS.Timeout
  private wake?: () => void

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.ring())
  }

  setFor(atMs: number): void {
    if (atMs >= this.atMs) return
    this.atMs = atMs
    if (this.wake) this.arm()
  }

  /** Resolves with whether the term goes on. Times that are given from then on count for the next sleep. */
  async sleep(): Promise<boolean> {
    this.setFor(Date.now() + LONGEST_SLEEP_MS)
    if (!this.signal.aborted) {
      await new Promise<void>((resolve) => {
        this.wake = resolve
        this.arm()
      })
    }
    this.atMs = Infinity
    return !this.signal.aborted
  }

  private arm(): void {
    clearTimeout(this.timer)
    this.timer = setTimeout(() => this.ring(), Math.min(this.atMs - Date.now(), LONGEST_SLEEP_MS))
  }

  private ring(): void {
    clearTimeout(this.timer)
    this.wake?.()
    this.wake = undefined
  }
}
