import type { ActionStatus } from '#protocol'
import type { Database } from './database.js'

/** Where a count has got to. The time is text, since a `Date` would drop its microseconds. */
export interface Mark {
  at: string
  id: string
}

const ageOf = (time: string): string => `greatest(extract(epoch FROM $1::timestamptz - ${time}), 0)::float8`

/** What is waiting, and since when. Each query reads the head of an index, so none grows with the number of actions. */
export class Backlog {
  constructor(private readonly database: Database) {}

  /** For each stream, how far the read model has got, and by how many seconds its earliest deadline has passed. */
  streams(): Promise<{ stream: string; commit: number; seconds: number }[]> {
    const earliest = '(SELECT min(due_at) FROM holdpoint_actions WHERE stream = place.stream AND due_at IS NOT NULL)'
    return this.aged(
      `SELECT stream, commit_seq::float8 AS commit, ${ageOf(earliest)} AS seconds FROM holdpoint_positions AS place`,
    )
  }

  /** For each stream's lanes, by how many seconds the earliest job is late. */
  lanes(): Promise<{ lane: string; seconds: number }[]> {
    const jobs = 'FROM holdpoint_jobs WHERE stream = lanes.stream'
    return this.aged(
      `WITH RECURSIVE lanes (stream, lane) AS (
         SELECT stream, '' COLLATE "C" FROM holdpoint_positions
         UNION ALL SELECT stream, (SELECT min(lane) ${jobs} AND lane > lanes.lane) FROM lanes WHERE lane IS NOT NULL
       ) SELECT lane, ${ageOf(`(SELECT min(due_at) ${jobs} AND lane = lanes.lane)`)} AS seconds FROM lanes WHERE lane > ''`,
    )
  }

  /** For each agent, how long its oldest approved action has been left for a worker. */
  unclaimed(agents: string[]): Promise<{ agent: string; seconds: number }[]> {
    const oldest = '(SELECT min(ready_at) FROM holdpoint_actions WHERE agent = name AND ready_at IS NOT NULL)'
    return this.aged(`SELECT name AS agent, ${ageOf(oldest)} AS seconds FROM unnest($2::text[]) AS name`, agents)
  }

  oldest(statuses: readonly ActionStatus[]): Promise<{ status: string; seconds: number }[]> {
    const oldest = `(SELECT min(created_at) FROM holdpoint_actions WHERE status = name AND status <> 'succeeded')`
    return this.aged(`SELECT name AS status, ${ageOf(oldest)} AS seconds FROM unnest($2::text[]) AS name`, statuses)
  }

  /** Counts at most `limit` actions. With a full page comes the mark to go on from. */
  async count(status: ActionStatus, limit: number, after?: Mark): Promise<{ count: number; next?: Mark }> {
    const [last] = await this.database.query<Mark & { count: number }>(
      `SELECT created_at::text AS at, id, count::int FROM (
         SELECT created_at, id, row_number() OVER (ORDER BY created_at, id) AS count FROM holdpoint_actions
         WHERE status = $1 AND status <> 'succeeded' AND (created_at, id) > ($3::timestamptz, $4)
         ORDER BY created_at, id LIMIT $2
       ) AS page ORDER BY page.count DESC LIMIT 1`,
      [status, limit, after?.at ?? '-infinity', after?.id ?? ''],
    )
    return { count: last?.count ?? 0, next: last?.count === limit ? last : undefined }
  }

  private aged<Found>(sql: string, ...parameters: unknown[]): Promise<Found[]> {
    return this.database.query(sql, [new Date().toISOString(), ...parameters])
  }
}
