import { badgesOf, NO_TENANT, type ActionState, type Viewer } from '#lifecycle'
import type { ActionFilter } from '#protocol'
import type { Database } from './database.js'

export interface ListQuery extends Omit<ActionFilter, 'cursor' | 'limit'> {
  viewer: Viewer
  /** The last action of the page before. */
  after?: { createdAt: string; actionId: string }
  limit: number
}

export class ActionList {
  constructor(private readonly database: Database) {}

  /** Newest first, and only what the viewer may see. */
  async find({
    viewer,
    after,
    limit,
    since,
    standing,
    status,
    agent,
    tool,
    user,
    tenant,
    resource,
  }: ListQuery): Promise<ActionState[]> {
    const { person } = viewer
    const conditions: [sql: string, value: unknown][] = [
      ['action.status = :value', status],
      ['action.agent = :value', agent],
      ['action.tool = :value', tool],
      ['action.requester = :value', user],
      ['action.tenant = :value', tenant],
      ['action.resource = :value', resource],
      ['action.createdAt >= :value', since && new Date(since)],
      ['action.tenant = :value', viewer.tenant],
      ['action.agent = :value', viewer.role === 'agent' ? viewer.name : undefined],
      ['action.audience && :value', person && badgesOf(person)],
      [`coalesce(action.tenant, '${NO_TENANT}') = ANY(:value)`, person?.tenants],
      ['action.standsUntil > :value', standing ? new Date() : undefined],
    ]
    const rows = await this.database.withActions((actions) => {
      const query = actions.createQueryBuilder('action').select('action.state', 'state')
      conditions.forEach(([sql, value], index) => {
        if (value !== undefined) query.andWhere(sql.replace(':value', `:value${index}`), { [`value${index}`]: value })
      })
      if (after) query.andWhere('(action.created_at, action.id) < (:createdAt, :actionId)', after)
      return query
        .orderBy('action.createdAt', 'DESC')
        .addOrderBy('action.id', 'DESC')
        .limit(limit)
        .getRawMany<{ state: string }>()
    })
    return rows.map(({ state }) => (JSON.parse(state) as { action: ActionState }).action)
  }
}
