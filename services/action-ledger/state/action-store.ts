import { setTimeout as sleep } from 'node:timers/promises'
import { LRUCache } from 'lru-cache'
import { actionIdOf, indexKeyOf } from '#protocol'
import type { Position } from '#read-model'
import { Batcher } from '#service'
import type { TermContext } from '../leading/term.js'
import { openRow, weightOf, type Entry } from './entry.js'
import { IdFilter } from './id-filter.js'
import type { Projector } from './projector.js'
import { discardReadModel } from './recovery.js'

const CACHE_BYTES = 8 * 1024 * 1024
const IDS_PER_LOAD = 1000
const IDS_PER_PAGE = 10_000
const RETRY_MS = 1000

/**
 * The ledger's view of one stream's actions: those not yet projected, a bounded cache, and the read model behind
 * them. So a parked action costs a row, and no memory.
 */
export class ActionStore {
  /** What the read model has. `false` stands for an action that is known not to exist. */
  private readonly cache = new LRUCache<string, Entry | false>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (entry) => (entry ? weightOf(entry) : 200),
  })
  private readonly ids = new IdFilter()
  private hasAllIds: boolean
  private readonly loading = new Map<string, Promise<Entry | null>>()
  private readonly loader = new Batcher((ids: string[]) => this.read(ids), { max: IDS_PER_LOAD, sizeOf: () => 1 })

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
  ) {
    this.hasAllIds = projector.tip.commit === 0
    projector.onWritten = (entries) => entries.forEach((entry, id) => this.cache.set(id, entry))
  }

  /** The action, `null` if there is none, or `undefined` if it has to be loaded first. */
  peek(actionId: string): Entry | null | undefined {
    const held = this.projector.unwritten(actionId) ?? this.cache.get(actionId)
    if (held !== undefined) return held || null
    // While a load is in flight nothing may change its action, or the load would bring back an older state.
    return this.hasAllIds && !this.ids.mayHold(actionId) && !this.loading.has(actionId) ? null : undefined
  }

  load(actionId: string): Promise<Entry | null> {
    const held = this.peek(actionId)
    if (held !== undefined) return Promise.resolve(held)
    let load = this.loading.get(actionId)
    if (!load) {
      load = this.loader.add(actionId).finally(() => this.loading.delete(actionId))
      this.loading.set(actionId, load)
    }
    return load
  }

  /** Takes in what a commit changed. */
  accept(entries: Map<string, Entry>, tip: Position): void {
    for (const id of entries.keys()) if (!this.projector.unwritten(id)) this.ids.add(id)
    this.projector.add(entries, tip)
  }

  /** Hears that rows were deleted. A load that is in flight may have read one before that. */
  async forget(ids: string[]): Promise<void> {
    await Promise.allSettled(ids.flatMap((id) => this.loading.get(id) ?? []))
    for (const id of ids) this.cache.delete(id)
  }

  /** Fills the filter from the read model. Until that is done, every unknown id is looked up. */
  async indexIds(): Promise<void> {
    const { stream, rows, signal } = this.context
    for (const idFor of this.hasAllIds ? [] : [actionIdOf, indexKeyOf]) {
      for (let after = idFor(stream, ''); ;) {
        const page = await this.projector
          .checked(() => rows.ids(after, idFor(stream, 'g'), IDS_PER_PAGE))
          .catch(() => undefined)
        if (!page) await sleep(RETRY_MS, undefined, { signal })
        else if (page.ids === undefined) break
        else for (after of page.ids.split(' ')) this.ids.add(after)
      }
    }
    this.hasAllIds = true
  }

  private async read(ids: string[]): Promise<(Entry | null)[]> {
    const { rows } = await this.projector.checked(() => this.context.rows.load(ids))
    const found = new Map<string, Entry>()
    for (const row of rows)
      found.set(
        row.id,
        openRow(this.context.ledgerKey, row) ?? (await discardReadModel(this.context, `the row of ${row.id}`)),
      )
    return ids.map((actionId) => {
      this.cache.set(actionId, found.get(actionId) ?? false)
      return found.get(actionId) ?? null
    })
  }
}
