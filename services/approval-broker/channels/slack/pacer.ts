import { WebAPIRateLimitedError } from '@slack/web-api'

/** Slack allows about one post a second in each conversation, and 50 calls a minute to the other methods used here. */
const POST_INTERVAL_MS = 1000
const OTHER_INTERVAL_MS = 1200
/** How far calls may run ahead of the steady rate. */
const BURST_MS = 3000
const SWEEP_ABOVE = 10_000

/** Calls that share one of Slack's limits. */
export type Queue = `post ${string}` | 'update' | 'history' | 'channels' | 'people' | 'voters' | 'notices'

interface Times {
  /** When the calls made so far will have been paid for, at the steady rate. */
  paidAt: number
  /** The first slot that has not been handed out. */
  freeAt: number
  /** When Slack's `Retry-After` ends. */
  opensAt: number
}

/** Not now: the caller has the slot that comes in `ms`. */
export class Slot extends Error {
  constructor(
    readonly queue: Queue,
    readonly ms: number,
  ) {
    super('Slack is taking no more calls for now')
  }
}

/**
 * Keeps calls within Slack's limits without waiting. Each caller that cannot go is given a time of its own, so a
 * backlog comes back one by one, and not all at once to be turned away again.
 */
export class Pacer {
  private readonly queues = new Map<Queue, Times>()

  constructor(private readonly speed: number) {}

  /** Counts one call, or throws a `Slot`. A newcomer passes those who wait only when a slot has gone unused. */
  admit(queue: Queue, hasSlot: boolean, now = Date.now()): void {
    const times = this.timesOf(queue, now)
    const intervalMs = this.intervalOf(queue)
    const isNext = hasSlot || times.freeAt - intervalMs <= now || times.paidAt + intervalMs <= now
    if (!isNext || now < times.opensAt || times.paidAt - now >= BURST_MS) throw this.nextSlot(queue, now)
    times.paidAt = Math.max(times.paidAt, now) + intervalMs
  }

  /** Turns a 429 into a `Slot` that comes after its `Retry-After`. */
  async heed<Result>(queue: Queue, call: Promise<Result>): Promise<Result> {
    try {
      return await call
    } catch (error) {
      if (!(error instanceof WebAPIRateLimitedError)) throw error
      const now = Date.now()
      const times = this.timesOf(queue, now)
      times.opensAt = Math.max(times.opensAt, now + 1000 * error.retryAfter)
      throw this.nextSlot(queue, now)
    }
  }

  /** For callers that come back at a pace of their own: only `Retry-After` holds them up. */
  async unlessClosed<Result>(queue: Queue, call: () => Promise<Result>): Promise<Result> {
    const closedMs = (this.queues.get(queue)?.opensAt ?? 0) - Date.now()
    if (closedMs > 0) throw new Slot(queue, closedMs)
    return this.heed(queue, call())
  }

  private nextSlot(queue: Queue, now: number): Slot {
    const times = this.timesOf(queue, now)
    const at = Math.max(times.freeAt, times.paidAt, times.opensAt, now)
    times.freeAt = at + this.intervalOf(queue)
    return new Slot(queue, Math.ceil(at - now))
  }

  private intervalOf(queue: Queue): number {
    return (queue.startsWith('post ') ? POST_INTERVAL_MS : OTHER_INTERVAL_MS) / this.speed
  }

  private timesOf(queue: Queue, now: number): Times {
    const known = this.queues.get(queue)
    if (known) return known
    if (this.queues.size > SWEEP_ABOVE) {
      for (const [name, { paidAt, freeAt, opensAt }] of this.queues)
        if (Math.max(paidAt, freeAt, opensAt) < now) this.queues.delete(name)
    }
    const times = { paidAt: 0, freeAt: 0, opensAt: 0 }
    this.queues.set(queue, times)
    return times
  }
}
