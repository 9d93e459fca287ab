import { setTimeout as sleep } from 'node:timers/promises'
import { KeyValue, type JetStream } from '#nats'
import { HoldpointError } from '#protocol'
import { untilBeat } from '#service'
import { leaseBucket } from '#topology'

/** A holder that has not renewed for this long has lost its seat. */
const SILENCE_MS = 2000
const RENEW_MS = 500

/**
 * The right to try to lead one stream. Safety rests on the fence of each append, so unlike a `Lease` it is kept while
 * NATS cannot say who holds it. Each ledger times the holder's silence itself, so no two clocks are ever compared.
 */
export class Seat {
  private bucket?: KeyValue
  private seen?: { revision: number; since: number; isOurs: boolean }
  private renewedAt = -Infinity

  constructor(
    private readonly jetStream: JetStream,
    private readonly stream: string,
    private readonly holder: string,
  ) {}

  /**
   * For an answer that has no append to fence it. A single server's word on the log's end is enough for that, but in a
   * cluster the word may be a deposed leader's, so it counts only while no other ledger can have taken the seat.
   */
  get isBeyondDoubt(): boolean {
    return !this.jetStream.isClustered || performance.now() - this.renewedAt < SILENCE_MS
  }

  async isFree(): Promise<boolean> {
    const entry = await this.using((bucket) => bucket.entry(this.stream))
    if (entry?.revision !== this.seen?.revision)
      this.seen = entry && { revision: entry.revision, since: performance.now(), isOurs: entry.value === this.holder }
    return !this.seen || this.seen.isOurs || performance.now() - this.seen.since >= SILENCE_MS
  }

  /** Gives false if another has written to it since it was last looked at. */
  async take(): Promise<boolean> {
    const { stream, holder, seen } = this
    const since = performance.now()
    const revision = await this.using((bucket) =>
      seen ? bucket.update(stream, holder, seen.revision) : bucket.create(stream, holder),
    )
    if (revision === undefined) return false
    this.seen = { revision, since, isOurs: true }
    this.renewedAt = since
    return true
  }

  /** Renews it until `signal` aborts. Throws if another ledger takes it first. */
  async hold(signal: AbortSignal): Promise<void> {
    while (await sleep(untilBeat(RENEW_MS), true, { signal }).catch(() => false)) {
      if (!(await this.renew().catch(() => true))) throw new HoldpointError('unavailable', 'Another ledger took over')
    }
  }

  /** If this fails, the others wait for its silence. */
  async leave(): Promise<void> {
    const { stream, seen } = this
    this.renewedAt = -Infinity
    if (seen?.isOurs) await this.using((bucket) => bucket.delete(stream, seen.revision)).catch(() => undefined)
  }

  private async renew(): Promise<boolean> {
    if (this.seen?.isOurs && (await this.take())) return true
    // A renewal whose answer was lost has still moved the revision on.
    return (await this.isFree()) && this.take()
  }

  private async using<Result>(work: (bucket: KeyValue) => Promise<Result>): Promise<Result> {
    try {
      return await work((this.bucket ??= await KeyValue.open(this.jetStream, leaseBucket)))
    } catch (error) {
      // The bucket is in memory, so it may be gone. And while it cannot be reached, silence says nothing of the holder.
      this.bucket = this.seen = undefined
      throw error
    }
  }
}
