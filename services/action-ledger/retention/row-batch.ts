import type { World } from '#lifecycle'
import type { StoredRow } from '#read-model'
import type { TermContext } from '../leading/term.js'
import { openRow, type Entry } from '../state/entry.js'
import type { Projector } from '../state/projector.js'

/** Rows that are read past the ledger's cache, so that pruning does not push the live actions out of it. */
export class RowBatch {
  /** `null` stands for a row that is missing, or is not genuine. */
  private readonly rows = new Map<string, { entry: Entry; mac: string } | null>()

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
  ) {}

  add(rows: StoredRow[]): Entry[] {
    return rows.flatMap((row) => {
      const entry = row.state === '' ? undefined : openRow(this.context.ledgerKey, row)
      if (entry) this.rows.set(row.id, { entry, mac: row.mac })
      return entry ?? []
    })
  }

  /** Runs `work` again and again, loading what it asked for in between, until it has had everything. */
  async look<Result>(work: (world: World) => Result): Promise<Result> {
    for (;;) {
      const wanted = new Set<string>()
      const find = (id: string): Entry | undefined => {
        if (!this.rows.has(id)) wanted.add(id)
        return this.rows.get(id)?.entry
      }
      const result = work({ action: (id) => find(id)?.action, entry: (key) => find(key)?.index })
      if (wanted.size === 0) return result
      for (const id of wanted) this.rows.set(id, null)
      this.add((await this.projector.checked(() => this.context.rows.load([...wanted]))).rows)
    }
  }

  asRead(ids: string[]): { id: string; mac: string }[] {
    return ids.map((id) => ({ id, mac: this.rows.get(id)!.mac }))
  }
}
