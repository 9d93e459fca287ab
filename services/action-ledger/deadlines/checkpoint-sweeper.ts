import { needsCheckpoint, type ActionState } from '#lifecycle'
import { HoldpointError, limits } from '#protocol'
import { CheckpointStore, isBackingUp } from '#service'
import { checkpointStream, checkpointSubject } from '#topology'
import type { TermContext } from '../leading/term.js'
import { Alarm } from './alarm.js'

const SWEEP_MS = 60_000
/** After this long without a new chunk, or without its owner having been planned, no call for an upload is still alive. */
const GRACE_MS = limits.callTimeoutMs + 8 * 60_000
const NOBODY = 'nobody'

/** Deletes a checkpoint when its action ends, and any upload that never became an action's. */
export class CheckpointSweeper {
  private readonly store: CheckpointStore
  private readonly alarm: Alarm
  /** The keys of those whose action has ended. */
  private readonly ended = new Set<string>()
  /** The keys of those that may yet become an action's. */
  private readonly unsettled = new Set<string>()
  /** The keys of those whose action was open when it was looked up. `note` hears of its end. */
  private needed = new Set<string>()
  /** Every message before this has been seen. A new term starts again, and so finds what the last one left undone. */
  private next = 1

  constructor(
    private readonly context: Pick<TermContext, 'runtime' | 'stream' | 'signal'>,
    private readonly find: (actionId: string) => Promise<ActionState | undefined>,
  ) {
    this.store = new CheckpointStore(context.runtime)
    this.alarm = new Alarm(context.signal, SWEEP_MS)
  }

  /** Hears of each action that a commit changed. */
  note(action: ActionState, before?: ActionState): void {
    if (!action.plan.checkpoint || needsCheckpoint(action) || (before && !needsCheckpoint(before))) return
    this.ended.add(action.plan.checkpoint.key)
    this.alarm.setFor(Date.now())
  }

  run(): Promise<void> {
    const { runtime, stream, signal } = this.context
    let sweepAt = 0
    return this.alarm.repeat(async () => {
      try {
        await this.deleteEnded()
        if (Date.now() < sweepAt) return
        sweepAt = Date.now() + SWEEP_MS
        await this.sweep(await runtime.jetStream.clockOf(checkpointStream(stream).name))
      } catch (error) {
        if (!(error instanceof HoldpointError)) throw error
        if (!signal.aborted) runtime.log.warn({ stream }, `Checkpoints were not swept: ${error.message}`)
      }
    })
  }

  async sweep(now: number): Promise<void> {
    await this.findUploads()
    for (const key of this.unsettled) {
      this.context.signal.throwIfAborted()
      const fate = await this.fateOf(key, now - GRACE_MS)
      if (fate === 'orphaned') this.ended.add(key)
      if (fate === 'needed') this.needed.add(key)
      if (fate !== 'unsettled') this.unsettled.delete(key)
      await this.deleteEnded()
    }
  }

  /** Goes by subjects, so no chunk is read to find them. */
  private async findUploads(): Promise<void> {
    const { runtime, stream } = this.context
    const { name, subjects } = checkpointStream(stream)
    const last = await runtime.jetStream.lastSequence(name)
    if (last < this.next) return
    const found = await runtime.jetStream.subjectsOf(name, subjects[0])
    const keys = new Set([...found].map((subject) => subject.split('.').at(-2)!))
    this.needed = new Set([...this.needed].filter((key) => keys.has(key)))
    for (const key of keys) if (!this.needed.has(key)) this.unsettled.add(key)
    this.next = last + 1
  }

  private async fateOf(key: string, ripeBefore: number): Promise<'needed' | 'orphaned' | 'unsettled'> {
    const { runtime, stream } = this.context
    let claim: { owner?: string; at: Date } | undefined = await this.store.ownerOf(stream, key)
    if (!claim) {
      const newest = await runtime.jetStream.lastOn(checkpointStream(stream).name, checkpointSubject(stream, key, '*'))
      if (!newest) return 'orphaned'
      if (newest.at.getTime() >= ripeBefore) return 'unsettled'
      claim = await this.store.claim(stream, key, NOBODY)
    }
    if (claim.owner === undefined || claim.owner === NOBODY) return 'orphaned'
    const action = await this.find(claim.owner)
    if (!action) return claim.at.getTime() < ripeBefore ? 'orphaned' : 'unsettled'
    // A repeat of a request brings an upload of its own, and the action keeps the first.
    return needsCheckpoint(action) && action.plan.checkpoint!.key === key ? 'needed' : 'orphaned'
  }

  private async deleteEnded(): Promise<void> {
    const { runtime, stream } = this.context
    const keys = [...this.ended]
    if (keys.length === 0 || (await isBackingUp(runtime.jetStream))) return
    for (const key of keys) {
      await runtime.jetStream.purgeSubjects(checkpointStream(stream).name, checkpointSubject(stream, key, '*'))
      this.ended.delete(key)
    }
  }
}
