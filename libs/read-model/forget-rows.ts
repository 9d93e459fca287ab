import type { Database } from './database.js'
import { STORED } from './entities.js'

export interface SeenRow {
  id: string
  mac?: string
}

/**
 * Deletes actions and index entries: all of them or, if one's MAC is no longer the one given, none. With `atHash`, only
 * while the read model is there. Any other deletion takes the position with it; a position at commit 0 is spared, so
 * this one is set to that until the rows are gone. Nobody else sees that, and the lock keeps writers out meanwhile.
 */
export function forgetRows(
  database: Database,
  stream: string,
  rows: SeenRow[],
  atHash?: string,
): Promise<{ hash?: string; isDone: boolean }> {
  const [ids, macs] = [rows.map(({ id }) => id), rows.map(({ mac }) => mac)]
  return database.transaction(async (query) => {
    const [position] = await query<{ commit: string; hash: string }>(
      'SELECT commit_seq AS commit, hash FROM holdpoint_positions WHERE stream = $1 FOR UPDATE',
      [stream],
    )
    const changed = await query(
      `SELECT FROM ${STORED} JOIN unnest($1::text[], $2::text[]) AS seen (id, mac) USING (id)
         WHERE stored.id = ANY($1) AND stored.mac <> seen.mac`,
      [ids, macs],
    )
    const isDone = position !== undefined && (atHash ?? position.hash) === position.hash && changed.length === 0
    if (!isDone) return { hash: position?.hash, isDone }
    const moveTo = 'UPDATE holdpoint_positions SET commit_seq = $2 WHERE stream = $1'
    await query(moveTo, [stream, 0])
    await query(
      `WITH entries AS (DELETE FROM holdpoint_entries WHERE id = ANY($1)),
              jobs AS (DELETE FROM holdpoint_jobs WHERE action_id = ANY($1))
         DELETE FROM holdpoint_actions WHERE id = ANY($1)`,
      [ids],
    )
    await query(moveTo, [stream, position.commit])
    return { hash: position.hash, isDone }
  })
}
