import { decide, type ActionState, type Command, type Recorded, type Transition } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { CommitBuilder } from '#receipts'
import { logStream } from '#topology'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from '../state/action-store.js'
import type { Projector } from '../state/projector.js'
import { Stage, Unloaded } from '../state/stage.js'
import type { Watch } from '../watching/watch.js'

/** In UTF-16 units. Even at three bytes each, with one largest transition on top, a commit is under `max_payload`. */
const MAX_COMMIT_LENGTH = 512 * 1024

export interface Decided {
  transition: Transition
  commits?: number[]
}

interface Job {
  command: Command
  deadline: number
  resolve(decided: Decided): void
  reject(reason: unknown): void
}

interface Batch {
  commit: number
  now: string
  receipts: CommitBuilder
  recorded: Recorded[]
  stage: Stage
  answers: { job: Job; decided: Decided }[]
}

/**
 * The one writer of a stream. It decides whatever arrived while the previous commit was in flight, appends the
 * receipts as one commit behind the fence, and only then lets anyone know.
 */
export class Writer {
  private queue: Job[] = []
  private isRunning = false

  constructor(
    private readonly context: TermContext,
    private readonly store: ActionStore,
    private readonly projector: Projector,
    private readonly onCommitted: (action: ActionState, before?: ActionState) => void,
    private readonly watch: Watch,
  ) {}

  /** A rejection says nothing of whether the command took effect; its sender must try again to find out. */
  submit(command: Command, deadline: number): Promise<Decided> {
    return new Promise((resolve, reject) => this.enqueue({ command, deadline, resolve, reject }))
  }

  private enqueue(job: Job): void {
    this.queue.push(job)
    if (!this.isRunning) setImmediate(() => void this.run())
    this.isRunning = true
  }

  private async run(): Promise<void> {
    let batch: Batch | undefined
    try {
      while (this.queue.length > 0) {
        if (this.projector.isBehind) await this.projector.sync()
        this.context.signal.throwIfAborted()
        batch = this.decideBatch()
        await this.commit(batch)
        for (const { job, decided } of batch.answers) job.resolve(decided)
      }
    } catch (error) {
      this.context.end(error)
      const unanswered = [...(batch?.answers.map(({ job }) => job) ?? []), ...this.queue.splice(0)]
      const reason = new HoldpointError('unavailable', 'The term ended before the command was known to be committed')
      for (const job of unanswered) job.reject(reason)
    }
    this.isRunning = false
  }

  private decideBatch(): Batch {
    const { tip } = this.projector
    const now = new Date().toISOString()
    const receipts = new CommitBuilder(this.context.stream, tip, now)
    const batch: Batch = {
      commit: tip.commit + 1,
      now,
      receipts,
      recorded: [],
      stage: new Stage(this.store),
      answers: [],
    }
    const clock = performance.now()
    let taken = 0
    while (taken < this.queue.length && receipts.length < MAX_COMMIT_LENGTH) {
      const job = this.queue[taken++]!
      if (job.deadline < clock) job.reject(new HoldpointError('unavailable', 'Its sender is no longer waiting'))
      else this.decideJob(batch, job)
    }
    this.queue = this.queue.slice(taken)
    return batch
  }

  private decideJob(batch: Batch, job: Job): void {
    const { stage } = batch
    let transition: Transition
    try {
      transition = decide(stage, job.command, batch.now)
    } catch (error) {
      if (!(error instanceof Unloaded)) throw error
      // It joins a later batch, so a slow database holds up only the commands that need it.
      this.store.load(error.id).then(
        () => this.enqueue(job),
        (reason: unknown) => job.reject(reason),
      )
      return
    }
    for (const receipt of transition.draft.receipts) batch.receipts.add(receipt.actionId, receipt)
    batch.recorded.push(...transition.draft.receipts)
    stage.absorb(transition.draft, batch.commit)
    const decided = { transition, commits: stage.find(job.command.actionId)?.commits }
    // This only sends its service off to ask policy. Nobody outside hears it, and the command is decided again.
    if (transition.needsClearance) job.resolve(decided)
    else batch.answers.push({ job, decided })
  }

  private async commit({ commit, receipts, recorded, stage: { changed, before }, answers }: Batch): Promise<void> {
    const { stream, runtime, signer, logReader, seat } = this.context
    if (changed.size === 0) {
      // A repeat or a refusal is only true if nobody else has written since.
      if (answers.length > 0 && (await logReader.lastCommit(stream)) !== commit - 1)
        throw new HoldpointError('unavailable', 'Another ledger has written to the log')
      if (seat.isBeyondDoubt) return
      const doubt = new HoldpointError('unavailable', 'Another ledger may have written to the log')
      return answers.splice(0).forEach(({ job }) => job.reject(doubt))
    }
    const beganAt = performance.now()
    await runtime.jetStream.append(logStream(stream).subjects[0], receipts.seal(signer), commit - 1)
    this.watch.committed(recorded, beganAt)
    this.store.accept(changed, { commit, ...receipts.tip })
    for (const [actionId, earlier] of before) this.onCommitted(changed.get(actionId)!.action!, earlier)
  }
}
