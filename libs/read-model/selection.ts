import type { Repository, SelectQueryBuilder } from 'typeorm'
import { badgesOf, NO_TENANT, type Viewer } from '#lifecycle'
import type { ActionFilter } from '#protocol'
import type { ActionRow } from './entities.js'

export interface Selection extends Omit<ActionFilter, 'cursor' | 'limit'> {
  viewer: Viewer
  /** Whether the viewer's person has a vote to give on it now. */
  awaiting?: boolean
  /** Words that must each appear in what is stored in the clear. The arguments are not among that. */
  search?: string
}

const SEARCHED = `lower(concat_ws(' ', action.id, action.tool, action.agent, action.requester, action.tenant, action.resource, action.reason))`

/** The rows that match, among those that `maySee` grants the viewer. */
export function select(
  actions: Repository<ActionRow>,
  { viewer, awaiting, search, since, standing, status, agent, tool, user, tenant, resource, inputHash }: Selection,
): SelectQueryBuilder<ActionRow> {
  const { person } = viewer
  const badges = viewer.role === 'approver' ? (person ? badgesOf(person) : []) : undefined
  const awaits = `action.status = ANY('{pending_approval}') AND (action.barred && :value) IS NOT TRUE`
  const conditions: [sql: string, value: unknown][] = [
    ['action.status = ANY(:value)', status && [status]],
    ['action.agent = :value', agent],
    ['action.tool = :value', tool],
    ['action.requester = :value', user],
    ['action.tenant = :value', tenant],
    ['action.resource = :value', resource],
    ['action.askedHash = :value', inputHash],
    ['action.createdAt >= :value', since && new Date(since)],
    ['action.tenant = :value', viewer.tenant],
    ['action.agent = :value', viewer.role === 'agent' ? viewer.name : undefined],
    ['action.audience && :value', badges],
    [`coalesce(action.tenant, '${NO_TENANT}') = ANY(:value)`, person?.tenants],
    ['action.standsUntil > :value', standing ? new Date() : undefined],
    [awaiting ? awaits : `NOT (${awaits})`, awaiting === undefined ? undefined : badges],
    ...(search?.match(/\S+/g) ?? []).map((word): [string, string] => [`strpos(${SEARCHED}, lower(:value)) > 0`, word]),
  ]
  const query = actions.createQueryBuilder('action')
  conditions.forEach(([sql, value], index) => {
    if (value !== undefined) query.andWhere(sql.replace(':value', `:value${index}`), { [`value${index}`]: value })
  })
  return query
}

/**
 * Where a status is common, PostgreSQL would walk the index by time and expect to meet it soon, though an old backlog
 * lies behind all that has ended since. Only the index by status gives this order. It would drop the status from the
 * order if that were compared with `=`, and not with `ANY`.
 */
export function selectNewest(actions: Repository<ActionRow>, selection: Selection): SelectQueryBuilder<ActionRow> {
  const { status, awaiting } = selection
  const query = select(actions, selection)
  if (awaiting || (status && status !== 'succeeded')) query.orderBy('action.status', 'DESC')
  return query.addOrderBy('action.createdAt', 'DESC').addOrderBy('action.id', 'DESC')
}
