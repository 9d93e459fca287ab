import { setTimeout as sleep } from 'node:timers/promises'
import { entriesOf, isLapsedBudget, isPastKeeping, kinOf, type ActionState, type Keeping } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { isBackingUp } from '#service'
import { outputStream, outputSubject } from '#topology'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from '../state/action-store.js'
import type { Projector } from '../state/projector.js'
import { ResultSweep } from './result-sweep.js'
import { RowBatch } from './row-batch.js'

const ROWS_PER_BATCH = 500
const BACKUP_POLL_MS = 5000
const PASS_MS = 10 * 60_000

/**
 * Forgets the actions that are past keeping, with what is stored for them outside the log. It walks the index that lists
 * already use, writes no receipt, and believes only rows whose MAC holds.
 */
export class Pruner {
  constructor(
    private readonly context: TermContext,
    private readonly store: ActionStore,
    private readonly projector: Projector,
  ) {}

  async run(): Promise<void> {
    const { signal, runtime, stream } = this.context
    const { retentionMs, denialCooldownMs } = runtime.config.settings
    if (retentionMs === undefined) return
    for (;;) {
      await this.pass({ retentionMs, denialCooldownMs }).catch((error: unknown) => {
        if (!(error instanceof HoldpointError)) throw error
        if (!signal.aborted) runtime.log.warn({ stream }, `Old actions were not pruned: ${error.message}`)
      })
      await sleep(PASS_MS, undefined, { signal })
    }
  }

  private async pass(keeping: Keeping): Promise<void> {
    const { rows, runtime, stream, signal } = this.context
    const now = new Date().toISOString()
    const before = new Date(Date.parse(now) - keeping.retentionMs).toISOString()
    await this.projector.sync()
    // At the moment of use, the lifecycle asks whether the standing approval was revoked.
    const grantors = new Set((await this.projector.checked(() => rows.grantors())).rows.map(({ id }) => id))
    const isPast = (action: ActionState): boolean =>
      isPastKeeping(action, keeping, now) && !grantors.has(action.actionId)
    const results = new ResultSweep(runtime.jetStream, stream)
    let pruned = 0

    for (let after = { createdAt: new Date(0), id: '' }; ;) {
      const { rows: page } = await this.projector.checked(() => rows.plannedBefore(before, after, ROWS_PER_BATCH))
      if (page.length === 0) break
      // A server deletes nothing from a stream while it takes a snapshot of it.
      while (await isBackingUp(runtime.jetStream)) await sleep(BACKUP_POLL_MS, undefined, { signal })
      after = page.at(-1)!
      const batch = new RowBatch(this.context, this.projector)
      const actions = batch.add(page).flatMap(({ action }) => action ?? [])
      const gone = new Set(await this.pruneAmong(actions, batch, isPast))
      for (const action of actions) results.note(action, gone.has(action))
      pruned += gone.size
    }
    await results.sweep()
    await this.pruneBudgets(before)
    if (pruned > 0) runtime.log.info({ stream, actions: pruned }, 'Pruned the actions that are past keeping')
  }

  private async pruneAmong(
    actions: ActionState[],
    batch: RowBatch,
    isPast: (action: ActionState) => boolean,
  ): Promise<ActionState[]> {
    const { jetStream } = this.context.runtime
    const firsts = actions.filter((action) => !action.plan.run?.after && isPast(action))
    const families = await batch.look((world) => firsts.map((action) => kinOf(world, action)))
    const past = families.filter((kin) => kin.every(isPast)).flat()
    const keys = await batch.look((world) => past.flatMap((action) => entriesOf(world, action)))

    const runIds = new Set(past.flatMap(({ plan }) => plan.run?.runId ?? []))
    if (runIds.size > 0) await jetStream.ensureStream(outputStream)
    for (const runId of runIds) await jetStream.purgeSubjects(outputStream.name, outputSubject(runId))
    // The entries go first, so that none ever points to a later action with the same id.
    const ids = past.map(({ actionId }) => actionId)
    return (await this.forget(batch, keys)) && (await this.forget(batch, ids)) ? past : []
  }

  private async pruneBudgets(before: string): Promise<void> {
    for (let after = ''; ;) {
      const { rows: page } = await this.projector.checked(() => this.context.rows.budgets(after, ROWS_PER_BATCH))
      if (page.length === 0) return
      after = page.at(-1)!.id
      const batch = new RowBatch(this.context, this.projector)
      const lapsed = batch.add(page).flatMap(({ index }) => (index && isLapsedBudget(index, before) ? index.key : []))
      await this.forget(batch, lapsed)
    }
  }

  /** Gives false if one of them has changed since it was read. The next pass looks at them again. */
  private async forget(batch: RowBatch, ids: string[]): Promise<boolean> {
    if (ids.length === 0) return true
    const { isDone } = await this.projector.checked(() => this.context.rows.forget(batch.asRead(ids)))
    if (isDone) await this.store.forget(ids)
    return isDone
  }
}
