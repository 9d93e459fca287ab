import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { LedgerKey } from '#keys'
import type { ActionState } from '#lifecycle'
import { HoldpointError, isOpenStatus } from '#protocol'
import { StreamRows, type Database } from '#read-model'
import type { Signer, TipChecker } from '#receipts'
import { usualDeadline, type LedgerCall, type LogReader, type Runtime } from '#service'
import { checkpointStream, copyStream, logStream } from '#topology'
import { CheckpointSweeper } from '../deadlines/checkpoint-sweeper.js'
import { CopySweeper } from '../deadlines/copy-sweeper.js'
import { Dispatcher } from '../deadlines/dispatcher.js'
import { Lapses } from '../deadlines/lapses.js'
import { LossWatch } from '../losses/loss-watch.js'
import { Pruner } from '../retention/pruner.js'
import { ActionStore } from '../state/action-store.js'
import { Projector } from '../state/projector.js'
import { findStart, replay } from '../state/recovery.js'
import { Watch } from '../watching/watch.js'
import { Listeners } from '../writing/listeners.js'
import { WorkOffers } from '../writing/work-offers.js'
import { Writer, type Decided } from '../writing/writer.js'
import type { Seat } from './seat.js'

export interface Equipment {
  runtime: Runtime
  database: Database
  logReader: LogReader
  signer: Signer
  checker: TipChecker
  ledgerKey: LedgerKey
  seat: Seat
}

/** What the parts of a term share. */
export interface TermContext extends Equipment {
  stream: string
  rows: StreamRows
  /** Aborts when the term ends. */
  signal: AbortSignal
  end: (reason: unknown) => void
}

const LAST_FLUSH_MS = 2000

/** One unbroken stretch as the writer of one stream. Nothing in it outlives it. */
export class Term {
  projector!: Projector
  writer!: Writer
  dispatcher!: Dispatcher
  workOffers!: WorkOffers
  losses!: LossWatch
  readonly ledgerKey: LedgerKey
  private readonly controller = new AbortController()
  readonly signal: AbortSignal = this.controller.signal
  private readonly context: TermContext
  private readonly listeners: Listeners

  constructor(stream: string, equipment: Equipment) {
    setMaxListeners(0, this.signal)
    const rows = new StreamRows(equipment.database, stream)
    this.context = { ...equipment, stream, rows, signal: this.signal, end: (reason) => this.end(reason) }
    this.ledgerKey = equipment.ledgerKey
    this.listeners = new Listeners(this.context)
  }

  async open(): Promise<void> {
    const { context } = this
    const { runtime, database, stream } = context
    await Promise.all([
      database.migrate(),
      runtime.jetStream.ensureStream(logStream(stream)),
      runtime.jetStream.ensureStream(copyStream(stream)),
      runtime.jetStream.ensureStream(checkpointStream(stream)),
    ])
    this.losses = await LossWatch.open(context)
    const start = await findStart(context, this.losses)
    this.projector = new Projector(context, start)
    const store = new ActionStore(context, this.projector)
    await replay(context, store, this.projector)

    const watch = new Watch(context, store)
    await this.losses.voidApprovals(store, this.projector, watch)
    const onCommitted = (action: ActionState, before?: ActionState): void => {
      this.listeners.tell(action, before)
      this.workOffers.note(action)
      lapses.note(action)
      this.dispatcher.note(action)
      sweeper.note(action, before)
      checkpoints.note(action, before)
      watch.note(action, before)
    }
    this.writer = new Writer(context, store, this.projector, onCommitted, watch)
    this.dispatcher = new Dispatcher(context, this.projector, this.writer)
    this.workOffers = new WorkOffers(context, this.projector)
    const lapses = new Lapses(context, this.projector, this.writer)
    const sweeper = new CopySweeper(context, this.projector)
    const checkpoints = new CheckpointSweeper(context, async (actionId) => {
      const deadline = usualDeadline()
      return (await this.writer.submit({ type: 'tick', actionId }, deadline)).transition.action
    })
    for (const task of [store.indexIds(), this.dispatcher.start(), lapses.run(), sweeper.run(), checkpoints.run()])
      task.catch(context.end)
    watch.began()
    for (const task of [this.losses.run(), new Pruner(context, store, this.projector).run()]) task.catch(context.end)
  }

  /** Reads the action; with `waitMs`, not before it has been decided, or has ended, or the time is up. */
  async read(command: LedgerCall, deadline: number): Promise<Decided> {
    if (!command.waitMs) return this.writer.submit(command, deadline)
    // Listening starts first, so that a decision in the very commit that answers the first read is not missed.
    const isAwaited = ({ status }: ActionState): boolean =>
      command.until ? !isOpenStatus(status) && status !== 'executing' : status !== 'pending_approval'
    const wait = this.listeners.waitFor(command.actionId, isAwaited, command.waitMs)
    try {
      const first = await this.writer.submit(command, deadline)
      if (!first.transition.action || isAwaited(first.transition.action)) return first
      await wait.done
      return await this.writer.submit(command, deadline)
    } finally {
      wait.stop()
    }
  }

  /** Resolves once the read model has all that is committed, and has not been emptied or restored behind this term's back. */
  async sync(): Promise<void> {
    await this.projector.sync()
    await this.projector.checked(() => this.context.rows.load([]))
  }

  /** Ends the term in good order, so that the next one has little to replay. */
  async retire(): Promise<void> {
    if (this.writer)
      await Promise.race([this.projector.sync(), sleep(LAST_FLUSH_MS, undefined, { ref: false })]).catch(
        () => undefined,
      )
    this.end(new HoldpointError('unavailable', 'The ledger is stopping'))
  }

  end(reason: unknown): void {
    this.controller.abort(reason)
  }
}
