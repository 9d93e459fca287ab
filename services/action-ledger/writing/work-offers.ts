import { LRUCache } from 'lru-cache'
import { awaitsWorker, maySee, workOf, type ActionState } from '#lifecycle'
import type { WorkCall } from '#service'
import type { TermContext } from '../leading/term.js'
import type { Projector } from '../state/projector.js'

/** How long one worker has an action to itself. It only spares the others a race that one of them would lose. */
const OFFER_MS = 10_000
const MAX_OFFERS = 10_000

interface Waiter extends WorkCall {
  give(actionIds: string[]): void
}

/** Shares an agent's approved actions among its workers. What none of them takes stays in the read model. */
export class WorkOffers {
  private readonly offered = new LRUCache<string, true>({
    maxSize: MAX_OFFERS,
    sizeCalculation: () => 1,
    ttl: OFFER_MS,
  })
  private readonly waiters = new Set<Waiter>()

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
  ) {
    context.signal.addEventListener('abort', () => this.waiters.forEach((waiter) => waiter.give([])))
  }

  /** Hears of each action that a commit changed. */
  note(action: ActionState): void {
    if (this.waiters.size === 0 && this.offered.size === 0) return
    if (!awaitsWorker(action)) return void this.offered.delete(action.actionId)
    if (this.offered.has(action.actionId)) return
    for (const waiter of this.waiters) {
      if (waiter.tools.includes(workOf(action)) && maySee(waiter.viewer, action)) return waiter.give([action.actionId])
    }
  }

  /** The oldest actions that await this worker; if there are none, the first to come within its wait. */
  take(call: WorkCall): Promise<string[]> {
    return new Promise((resolve, reject) => {
      const waiter: Waiter = {
        ...call,
        give: (actionIds) => {
          if (!this.waiters.delete(waiter)) return
          clearTimeout(timer)
          for (const actionId of actionIds) this.offered.set(actionId, true)
          resolve(actionIds)
        },
      }
      let timer: NodeJS.Timeout | undefined
      // It waits from the start, so that an approval during the query is not missed.
      this.waiters.add(waiter)
      this.backlog(call).then(
        ({ found, isFull }) => {
          const fresh = found.filter((actionId) => !this.offered.has(actionId)).slice(0, call.max)
          // A full page of which others have just taken all says nothing of what lies behind it, so the worker asks again.
          if (fresh.length > 0 || isFull) waiter.give(fresh)
          // An offer that lapses, or an action that came as another was handed over, is found by the worker's next call.
          else if (this.waiters.has(waiter)) timer = setTimeout(() => waiter.give([]), Math.min(call.waitMs, OFFER_MS))
        },
        (error: Error) => (this.waiters.delete(waiter), reject(error)),
      )
    })
  }

  private async backlog({ viewer, tools, max }: WorkCall): Promise<{ found: string[]; isFull: boolean }> {
    await this.projector.sync()
    const limit = max + this.offered.size
    const { rows } = await this.projector.checked(() => this.context.rows.awaitingWorker(viewer, tools, limit))
    return { found: rows.map(({ id }) => id), isFull: rows.length === limit }
  }
}
