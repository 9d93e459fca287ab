import type { ActionState } from '#lifecycle'
import type { Database } from './database.js'
import { selectNewest, type Selection } from './selection.js'

export interface ListQuery extends Selection {
  /** The last action of the page before. */
  after?: { createdAt: string; actionId: string }
  limit: number
}

export class ActionList {
  constructor(private readonly database: Database) {}

  /** Newest first, and only what the viewer may see. */
  async find({ after, limit, ...selection }: ListQuery): Promise<ActionState[]> {
    const rows = await this.database.withActions((actions) => {
      const query = selectNewest(actions, selection).select('action.state', 'state')
      if (after) query.andWhere('(action.created_at, action.id) < (:createdAt, :actionId)', after)
      return query.limit(limit).getRawMany<{ state: string }>()
    })
    return rows.map(({ state }) => (JSON.parse(state) as { action: ActionState }).action)
  }

  /** Stops at `most`, so that a large backlog costs no more than a small one. */
  async count(selection: Selection, most: number): Promise<number> {
    const [sql, parameters] = await this.database.withActions((actions) =>
      Promise.resolve(selectNewest(actions, selection).select('1').limit(most).getQueryAndParameters()),
    )
    const [row] = await this.database.query<{ count: number }>(
      `SELECT count(*)::int FROM (${sql}) AS found`,
      parameters,
    )
    return row!.count
  }
}
