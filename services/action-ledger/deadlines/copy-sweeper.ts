import { setTimeout as sleep } from 'node:timers/promises'
import { needsCopy, type ActionState } from '#lifecycle'
import { HoldpointError, limits } from '#protocol'
import { isBackingUp } from '#service'
import { copyStream } from '#topology'
import type { TermContext } from '../leading/term.js'
import type { Projector } from '../state/projector.js'

const SWEEP_MS = 60_000
/** A batch is written before its actions are planned. After this long, no call that could plan one is still alive. */
const GRACE_MS = limits.callTimeoutMs + 3 * 60_000
const BATCHES_PER_QUERY = 1000

/** Deletes each batch of review copies once no action needs it. */
export class CopySweeper {
  /** Every batch before this has been looked at once, after its grace. */
  private next = 1
  /** Those of them in which an action has ended since. */
  private readonly suspects = new Set<number>()

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
  ) {}

  note(action: ActionState, before?: ActionState): void {
    const batch = before && needsCopy(before) ? before.plan.copy![0] : Infinity
    // An edit, too, leaves a copy behind.
    if (batch < this.next && !(needsCopy(action) && action.plan.copy![0] === batch)) this.suspects.add(batch)
  }

  async run(): Promise<void> {
    const { signal, runtime, stream } = this.context
    for (;;) {
      await this.sweep().catch((error: unknown) => {
        if (!(error instanceof HoldpointError)) throw error
        if (!signal.aborted) runtime.log.warn({ stream }, `Review copies were not swept: ${error.message}`)
      })
      await sleep(SWEEP_MS, undefined, { signal })
    }
  }

  private async sweep(): Promise<void> {
    const { jetStream } = this.context.runtime
    const { name, subjects } = copyStream(this.context.stream)
    const ripeBefore = (await jetStream.clockOf(name)) - GRACE_MS
    const firstFrom = (seq: number): ReturnType<typeof jetStream.read> => jetStream.read(name, seq, subjects[0])

    // Batches are in order of age, so bisection finds the first one that is still in its grace.
    let [ripe, unripe] = [this.next, (await jetStream.lastSequence(name)) + 1]
    while (ripe < unripe) {
      const middle = Math.floor((ripe + unripe) / 2)
      const found = await firstFrom(middle)
      if (found && found.at.getTime() < ripeBefore) ripe = found.seq + 1
      else unripe = middle
    }
    if ((ripe === this.next && this.suspects.size === 0) || (await isBackingUp(jetStream))) return

    const from = this.next
    this.next = ripe
    const suspects = [...this.suspects]
    this.suspects.clear()
    try {
      await this.projector.sync()
      // Usually the oldest batches are all done with, and go in one request.
      const kept = Math.min((await this.neededFrom([1])).get(1) ?? ripe, ripe)
      await jetStream.purgeBefore(name, kept)
      await this.deleteUnneeded(suspects.filter((batch) => batch >= kept))
      for (let start = Math.max(from, kept); start < ripe;) {
        // Earlier terms may have swept long stretches already.
        start = (await firstFrom(start))?.seq ?? ripe
        const length = Math.max(0, Math.min(BATCHES_PER_QUERY, ripe - start))
        await this.deleteUnneeded(Array.from({ length }, (_, index) => start + index))
        start += length
      }
    } catch (error) {
      this.next = suspects.reduce((least, batch) => Math.min(least, batch), from)
      throw error
    }
  }

  private async deleteUnneeded(batches: number[]): Promise<void> {
    const { runtime, stream, signal } = this.context
    const needed = await this.neededFrom(batches)
    for (const batch of batches) {
      signal.throwIfAborted()
      if (needed.get(batch) !== batch) await runtime.jetStream.deleteMessage(copyStream(stream).name, batch)
    }
  }

  private async neededFrom(starts: number[]): Promise<Map<number, number | null>> {
    const { rows } = await this.projector.checked(() => this.context.rows.neededBatches(starts))
    if (await isBackingUp(this.context.runtime.jetStream)) throw new HoldpointError('unavailable', 'A backup has begun')
    return new Map(rows.map(({ id, needed }) => [id, needed]))
  }
}
