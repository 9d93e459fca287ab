import { audienceOf, deliveryDueAt, dueAt, needsCopy, type ActionState } from '#lifecycle'
import type { Database } from './database.js'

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

export interface Row extends Omit<StoredRow, 'id'> {
  action: ActionState
}

type Signed = Position & { mac: string }

// Each column travels as one text, which PostgreSQL splits: far less work on both sides than an array or JSON.
// No value can hold these separators, since names refuse control characters and JSON escapes them.
const BETWEEN_ROWS = '\x1f'
const BETWEEN_ITEMS = '\x1e'

const columns: { name: string; value: (row: Row) => string | number | undefined; cast?: string; fixed?: true }[] = [
  { name: 'id', value: ({ action }) => action.actionId, fixed: true },
  { name: 'agent', value: ({ action }) => action.plan.agent, fixed: true },
  { name: 'tool', value: ({ action }) => action.plan.tool, fixed: true },
  { name: 'requester', value: ({ action }) => action.plan.user, fixed: true },
  { name: 'tenant', value: ({ action }) => action.plan.tenant, fixed: true },
  { name: 'resource', value: ({ action }) => action.plan.resource, fixed: true },
  { name: 'created_at', value: ({ action }) => action.createdAt, cast: 'created_at::timestamptz', fixed: true },
  { name: 'status', value: ({ action }) => action.status },
  { name: 'reason', value: ({ action }) => action.policy.reason?.replace(/\p{Cc}/gu, ' ') },
  { name: 'approval_id', value: ({ action }) => action.approval?.approvalId },
  {
    name: 'audience',
    value: ({ action }) => audienceOf(action).join(BETWEEN_ITEMS),
    cast: 'string_to_array(audience, chr(30))',
  },
  { name: 'due_at', value: ({ action }) => dueAt(action), cast: 'due_at::timestamptz' },
  { name: 'deliver_at', value: ({ action }) => deliveryDueAt(action), cast: 'deliver_at::timestamptz' },
  {
    name: 'copy_batch',
    value: ({ action }) => (needsCopy(action) ? action.plan.copy![0] : undefined),
    cast: 'copy_batch::bigint',
  },
  { name: 'state', value: ({ state }) => state },
  { name: 'mac', value: ({ mac }) => mac },
]

const names = columns.map(({ name }) => name).join(', ')

// One statement, so the rows and the position change together or not at all.
// The leading separator keeps a lone empty value from being read as no rows; its row has no id.
const WRITE = `
  WITH moved AS (
    UPDATE holdpoint_positions SET commit_seq = $3, receipt_seq = $4, hash = $5, mac = $6
    WHERE stream = $1 AND hash = $2 RETURNING 1
  ), written AS (
    INSERT INTO holdpoint_actions (stream, ${names})
    SELECT $1, ${columns.map(({ name, cast }) => cast ?? name).join(', ')}
    FROM unnest(${columns.map((_, index) => `string_to_array($${index + 7} COLLATE "C", chr(31), '')`).join(', ')}) AS given (${names})
    WHERE id IS NOT NULL AND EXISTS (SELECT FROM moved)
    ON CONFLICT (id) DO UPDATE SET ${columns.flatMap(({ name, fixed }) => (fixed ? [] : `${name} = excluded.${name}`)).join(', ')}
  )
  SELECT FROM moved`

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
      `WITH cleared AS (DELETE FROM holdpoint_actions WHERE stream = $1)
       INSERT INTO holdpoint_positions VALUES ($1, $2, $3, $4, $5)
       ON CONFLICT (stream) DO UPDATE SET commit_seq = $2, receipt_seq = $3, hash = $4, mac = $5`,
      [this.stream, commit, seq, hash, mac],
    )
  }

  /** Gives false, and writes nothing, unless the stored position is still `from`. */
  async write(from: Position, to: Signed, rows: Row[]): Promise<boolean> {
    const values = columns.map(({ value }) => BETWEEN_ROWS + rows.map(value).join(BETWEEN_ROWS))
    const moved = await this.database.query(WRITE, [
      this.stream,
      from.hash,
      to.commit,
      to.seq,
      to.hash,
      to.mac,
      ...values,
    ])
    return moved.length === 1
  }

  load(ids: string[]): Promise<{ hash?: string; rows: StoredRow[] }> {
    return this.withPosition('SELECT id, state, mac FROM holdpoint_actions WHERE id = ANY($2)', [ids])
  }

  /** A page of the stream's action ids, in order, as one text with spaces between them. */
  async ids(after: string, before: string, limit: number): Promise<{ hash?: string; ids?: string }> {
    const { hash, rows } = await this.withPosition<{ id: string }>(
      `SELECT string_agg(id, ' ' ORDER BY id) AS id
       FROM (SELECT id FROM holdpoint_actions WHERE id > $2 AND id < $3 ORDER BY id LIMIT $4) AS page`,
      [after, before, limit],
    )
    return { hash, ids: rows[0]?.id }
  }

  /** The actions with the earliest deadlines of one kind, due or not. */
  earliest(
    column: 'due_at' | 'deliver_at',
    limit: number,
  ): Promise<{ hash?: string; rows: { id: string; atMs: number }[] }> {
    return this.withPosition(
      `SELECT id, (extract(epoch FROM ${column}) * 1000)::float8 AS "atMs" FROM holdpoint_actions
       WHERE stream = $1 AND ${column} IS NOT NULL ORDER BY ${column} LIMIT $2`,
      [limit],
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
