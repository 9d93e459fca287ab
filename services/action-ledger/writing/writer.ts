import { decide, type ActionState, type Command, type Transition } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { CommitBuilder } from '#receipts'
import { logStream } from '#topology'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from '../state/action-store.js'
import { nextEntry, type Entry } from '../state/entry.js'
import type { Projector } from '../state/projector.js'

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
  staged: Map<string, Entry>
  /** The state before the batch, of each action that is staged. */
  before: Map<string, ActionState | undefined>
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
    const batch: Batch = { commit: tip.commit + 1, now, receipts, staged: new Map(), before: new Map(), answers: [] }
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
    const { actionId } = job.command
    let entry = batch.staged.get(actionId) ?? this.store.peek(actionId)
    if (entry === undefined) {
      // It joins a later batch, so a slow database holds up only the commands that need it.
      this.store.load(actionId).then(
        () => this.enqueue(job),
        (error: unknown) => job.reject(error),
      )
      return
    }
    const transition = decide(entry?.action, job.command, batch.now)
    if (transition.events.length > 0) {
      for (const event of transition.events) batch.receipts.add(actionId, event)
      if (!batch.staged.has(actionId)) batch.before.set(actionId, entry?.action)
      batch.staged.set(actionId, (entry = nextEntry(entry, transition.action!, batch.commit)))
    }
    const decided = { transition, commits: entry?.commits }
    // This only sends the executor off to ask the rules. Nobody outside hears it, and the command is decided again.
    if (transition.needsClearance) job.resolve(decided)
    else batch.answers.push({ job, decided })
  }

  private async commit({ commit, receipts, staged, before, answers }: Batch): Promise<void> {
    const { stream, runtime, signer, logReader } = this.context
    if (staged.size === 0) {
      // A repeat or a refusal is only true if nobody else has written since.
      if (answers.length === 0 || (await logReader.lastCommit(stream)) === commit - 1) return
      throw new HoldpointError('unavailable', 'Another ledger has written to the log')
    }
    await runtime.jetStream.append(logStream(stream).subjects[0], receipts.seal(signer), commit - 1)
    this.store.accept(staged, { commit, ...receipts.tip })
    for (const [actionId, { action }] of staged) this.onCommitted(action, before.get(actionId))
  }
}
