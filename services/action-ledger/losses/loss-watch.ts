import { setTimeout as sleep } from 'node:timers/promises'
import { HoldpointError } from '#protocol'
import { latestAnchors, type Link } from '#receipts'
import { furthestTips, logHolds, Losses, untilBeat, type LedgerCall, type Loss, type Reckoning } from '#service'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from '../state/action-store.js'
import type { Projector } from '../state/projector.js'
import type { Watch } from '../watching/watch.js'
import { Writer } from '../writing/writer.js'

const ACTIONS_PER_ROUND = 1000
const POLL_MS = 2000
/** A cluster's new leader may show a short log while it catches up. One that stays short for this long is short. */
export const CATCH_UP_MS = 15_000
/** How long an agent may be expected to go on retrying a request. */
const DOUBT_MS = 24 * 3_600_000

/** Sees to it that a log which has lost its end lets nothing run a second time. */
export class LossWatch {
  private doubtedUntil = 0

  private constructor(
    private readonly context: TermContext,
    private readonly losses: Losses,
    private readonly latest: Loss | undefined,
    private reckoning: Reckoning | undefined,
  ) {}

  /** Throws if the log is behind its anchors. */
  static async open(context: TermContext): Promise<LossWatch> {
    const losses = await Losses.open(context.runtime.jetStream)
    const watch = new LossWatch(
      context,
      losses,
      ...(await Promise.all([losses.latest(), losses.reckoning(context.stream)])),
    )
    await watch.checkAnchors()
    return watch
  }

  /** The loss that this stream has yet to deal with. */
  private get pending(): Loss | undefined {
    return this.latest?.epoch === this.reckoning?.epoch ? undefined : this.latest
  }

  /** The loss goes on record first, so that removing the witness does not get round the voiding. */
  async haltUnlessAccepted(witness: string, { seq, hash }: Link): Promise<void> {
    const { stream } = this.context
    if (this.pending?.isAccepted) return
    if (!this.pending)
      await this.losses.record({ isAccepted: false, missing: { stream, seq, hash }, after: this.latest?.epoch })
    throw new HoldpointError(
      'log_behind',
      `${witness} has seen receipt ${seq} of the stream ${stream}, which this log does not hold. ` +
        'Restore the whole log; or run `holdpoint recovery accept`, which voids every approval that may have been spent.',
    )
  }

  /** Runs before the term serves anything. If it is cut short, the next term goes on with it. */
  async voidApprovals(store: ActionStore, projector: Projector, watch: Watch): Promise<void> {
    const { context, losses, pending, latest } = this
    const { stream, runtime } = context
    if (pending && !(await this.isFalseAlarm(pending))) {
      // Nobody hears of these commits: a job that began now could let an action lapse before its turn.
      const writer = new Writer(context, store, projector, () => undefined, watch)
      let actions = 0
      for (let after = ''; ;) {
        const { rows } = await projector.checked(() => context.rows.usable(after, ACTIONS_PER_ROUND))
        if (rows.length === 0) break
        await Promise.all(
          rows.map(({ id }) => writer.submit({ type: 'doubt', actionId: id, epoch: pending.epoch }, Infinity)),
        )
        after = rows.at(-1)!.id
        actions += rows.length
      }
      await projector.sync()
      await losses.beginDoubt(pending, Date.now() + DOUBT_MS)
      runtime.log.warn({ stream, actions }, 'The log may have lost its end, so what may have run since is in doubt')
    }
    if (pending || (!this.reckoning && runtime.config.settings.retentionMs !== undefined)) {
      this.reckoning = { ...this.reckoning, epoch: latest?.epoch }
      await losses.reckon(stream, this.reckoning)
    }
    if (latest) this.doubtedUntil = await losses.doubtedUntil()
  }

  /** Tells a plan what only this ledger knows: whether its action id may have been used before. */
  mark(command: LedgerCall & { type: 'plan' }): void {
    if (!this.reckoning) return
    const { plan, policy, isKeyed } = command
    plan.epoch = Date.now()
    command.isInDoubt = isKeyed && !plan.inDoubt && policy.effect !== 'deny' && plan.epoch < this.doubtedUntil
  }

  /** Follows the operator's commands. A new loss ends the term, so that the next one deals with it. */
  async run(): Promise<void> {
    const { losses, latest, context } = this
    for (;;) {
      await sleep(untilBeat(POLL_MS), undefined, { signal: context.signal })
      const found = await losses.latest().catch(() => latest)
      if (found?.epoch !== latest?.epoch) throw new HoldpointError('unavailable', 'A loss has been recorded')
      if (Date.now() < this.doubtedUntil) this.doubtedUntil = await losses.doubtedUntil().catch(() => this.doubtedUntil)
    }
  }

  /** It is none if it stands in for an earlier loss that this stream has yet to deal with. */
  private async isFalseAlarm({ missing, after }: Loss): Promise<boolean> {
    const { runtime, signal } = this.context
    if (!missing || after !== this.reckoning?.epoch) return false
    const until = performance.now() + (runtime.jetStream.isClustered ? CATCH_UP_MS : 0)
    while (!(await logHolds(runtime.jetStream, missing))) {
      if (performance.now() >= until) return false
      await sleep(POLL_MS / 4, undefined, { signal })
    }
    return true
  }

  private async checkAnchors(): Promise<void> {
    const { stream, runtime, checker } = this.context
    const file = runtime.config.settings.anchors?.file
    const unread = (error: NodeJS.ErrnoException): [] => {
      // The gateway writes the file, so it may be on another machine, or not there yet.
      if (error.code !== 'ENOENT')
        runtime.log.warn({ stream }, `The log is not checked against its anchors: ${error.message}`)
      return []
    }
    const tip = furthestTips(file ? await latestAnchors(file).catch(unread) : [], checker).get(stream)
    if (!tip || tip.hash === this.reckoning?.excused || (await logHolds(runtime.jetStream, tip))) return
    await this.haltUnlessAccepted('The anchor file', tip)
    this.reckoning = { ...this.reckoning, excused: tip.hash }
  }
}
