import { RUN_TOOL } from '#protocol'
import type { Database } from './database.js'
import { STORED } from './entities.js'
import { forgetRows, type SeenRow } from './forget-rows.js'

/** A place in one stream's log: a commit, and the last receipt in it. */
export interface Position {
  commit: number
  seq: number
  hash: string
}

export interface StoredRow {
  id: string
  state: string
  mac: string
}

const DUE_MS = '(extract(epoch FROM due_at) * 1000)::float8 AS "atMs"'

type Deadlines = Promise<{ hash?: string; rows: { id: string; atMs: number }[] }>
type Aged = { createdAt: Date; id: string }
type Signed = Position & { mac: string }

/** What a ledger reads from and writes to the read model, for one receipt stream. */
export class StreamRows {
  constructor(
    private readonly database: Database,
    private readonly stream: string,
  ) {}

  async position(): Promise<Signed | undefined> {
    const [row] = await this.database.query<Signed>(
      'SELECT commit_seq::float8 AS commit, receipt_seq::float8 AS seq, hash, mac FROM holdpoint_positions WHERE stream = $1',
      [this.stream],
    )
    return row
  }

  /** Forgets the stream, so that it is rebuilt from the log. */
  async reset({ commit, seq, hash, mac }: Signed): Promise<void> {
    await this.database.query(
      `WITH actions AS (DELETE FROM holdpoint_actions WHERE stream = $1),
            entries AS (DELETE FROM holdpoint_entries WHERE stream = $1),
            jobs AS (DELETE FROM holdpoint_jobs WHERE stream = $1)
       INSERT INTO holdpoint_positions VALUES ($1, $2, $3, $4, $5)
       ON CONFLICT (stream) DO UPDATE SET commit_seq = $2, receipt_seq = $3, hash = $4, mac = $5`,
      [this.stream, commit, seq, hash, mac],
    )
  }

  load(ids: string[]): Promise<{ hash?: string; rows: StoredRow[] }> {
    return this.withPosition(`SELECT * FROM ${STORED} WHERE id = ANY($2)`, [ids])
  }

  /** A page of the stream's action ids, in order, as one text with spaces between them. */
  async ids(after: string, before: string, limit: number): Promise<{ hash?: string; ids?: string }> {
    const { hash, rows } = await this.withPosition<{ id: string }>(
      `SELECT string_agg(id, ' ' ORDER BY id) AS id
       FROM (SELECT id FROM ${STORED} WHERE id > $2 AND id < $3 ORDER BY id LIMIT $4) AS page`,
      [after, before, limit],
    )
    return { hash, ids: rows[0]?.id }
  }

  /** The actions with the earliest deadlines, due or not. */
  earliestLapses(limit: number): Deadlines {
    return this.withPosition(
      `SELECT id, ${DUE_MS} FROM holdpoint_actions WHERE stream = $1 AND due_at IS NOT NULL ORDER BY due_at LIMIT $2`,
      [limit],
    )
  }

  earliestJobs(lane: string, limit: number): Deadlines {
    return this.withPosition(
      `SELECT action_id AS id, ${DUE_MS} FROM holdpoint_jobs WHERE stream = $1 AND lane = $2 ORDER BY due_at LIMIT $3`,
      [lane, limit],
    )
  }

  awaitingWorker(
    { name, tenant }: { name: string; tenant?: string },
    tools: string[],
    limit: number,
  ): Promise<{ hash?: string; rows: { id: string }[] }> {
    return this.withPosition(
      `SELECT id FROM holdpoint_actions
       WHERE agent = $2 AND ready_at IS NOT NULL AND (CASE WHEN run_id IS NULL THEN tool ELSE '${RUN_TOOL}' END) = ANY($3)
         AND ($4::text IS NULL OR tenant = $4) ORDER BY ready_at LIMIT $5`,
      [name, tools, tenant, limit],
    )
  }

  /** The lanes that have jobs. It hops through the index, and so does not read them all. */
  lanes(): Promise<{ hash?: string; rows: { id: string }[] }> {
    return this.withPosition(
      `WITH RECURSIVE lanes (id) AS (
         SELECT min(lane) FROM holdpoint_jobs WHERE stream = $1
         UNION ALL SELECT (SELECT min(lane) FROM holdpoint_jobs WHERE stream = $1 AND lane > id) FROM lanes WHERE id IS NOT NULL
       ) SELECT id FROM lanes`,
      [],
    )
  }

  /** The first batch of review copies, from each of `starts` on, that an action still needs. */
  async neededBatches(starts: number[]): Promise<{ hash?: string; rows: { id: number; needed: number | null }[] }> {
    return this.withPosition(
      `SELECT start::float8 AS id,
              (SELECT min(copy_batch) FROM holdpoint_actions WHERE stream = $1 AND copy_batch >= start)::float8 AS needed
       FROM unnest($2::bigint[]) AS start`,
      [starts],
    )
  }

  /** A page of the actions that may run, are running, or may let others run. */
  usable(after: string, limit: number): Promise<{ hash?: string; rows: { id: string }[] }> {
    return this.withPosition(
      `SELECT id FROM holdpoint_actions WHERE stream = $1 AND id > $2 AND (due_at IS NOT NULL OR stands_until IS NOT NULL)
       ORDER BY id LIMIT $3`,
      [after, limit],
    )
  }

  /** A page of the actions that were planned before `before`, oldest first. An open one comes without its state. */
  plannedBefore(before: string, after: Aged, limit: number): Promise<{ hash?: string; rows: (Aged & StoredRow)[] }> {
    return this.withPosition(
      `SELECT id, created_at AS "createdAt", CASE WHEN due_at IS NULL THEN state ELSE '' END AS state, mac
       FROM holdpoint_actions WHERE stream = $1 AND created_at < $2 AND (created_at, id) > ($3, $4)
       ORDER BY created_at, id LIMIT $5`,
      [before, after.createdAt, after.id, limit],
    )
  }

  budgets(after: string, limit: number): Promise<{ hash?: string; rows: StoredRow[] }> {
    return this.withPosition(
      `SELECT id, state, mac FROM holdpoint_entries WHERE stream = $1 AND id > $2 AND state LIKE '%"spending":%'
       ORDER BY id LIMIT $3`,
      [after, limit],
    )
  }

  /** The actions whose standing approvals let through an action that has yet to run. */
  grantors(): Promise<{ hash?: string; rows: { id: string }[] }> {
    return this.withPosition(
      `SELECT DISTINCT state::json #>> '{action,approval,votes,0,standing}' AS id FROM holdpoint_actions
       WHERE stream = $1 AND status IN ('approved', 'capability_issued') AND state LIKE '%"via":"standing"%'`,
      [],
    )
  }

  forget(rows: SeenRow[], at?: Position): Promise<{ hash?: string; isDone: boolean }> {
    return forgetRows(this.database, this.stream, rows, at?.hash)
  }

  /** Every read also gives the tip's hash as that same statement saw it, which exposes a restored backup. */
  private async withPosition<Found>(sql: string, parameters: unknown[]): Promise<{ hash?: string; rows: Found[] }> {
    const rows = await this.database.query<Found & { id: unknown; tip: string }>(
      `SELECT found.*, position.hash AS tip FROM holdpoint_positions AS position
       LEFT JOIN (${sql}) AS found ON true WHERE position.stream = $1`,
      [this.stream, ...parameters],
    )
    return { hash: rows[0]?.tip, rows: rows.filter(({ id }) => id !== null) }
  }
}
