import {
  audienceOf,
  awaitsWorker,
  barredFrom,
  decidedAt,
  dueAt,
  jobsOf,
  lanesOf,
  needsCopy,
  standsUntil,
  type ActionState,
} from '#lifecycle'

/** An action, or without `action` an index entry. */
export interface Row {
  id: string
  state: string
  mac: string
  action?: ActionState
}

type ActionRow = Required<Row>
type JobRow = { actionId: string; lane: string; dueAt: string }

interface Column<Source> {
  name: string
  value: (source: Source) => string | number | undefined
  type?: 'timestamptz' | 'bigint' | 'list'
  /** It never changes once the row is there. */
  fixed?: true
}

// Each column travels as one text, which PostgreSQL splits: far less work on both sides than an array or JSON.
// No value can hold these separators, since names refuse control characters and JSON escapes them.
const BETWEEN_ROWS = '\x1f'
const BETWEEN_ITEMS = '\x1e'

const entryColumns: Column<Row>[] = [
  { name: 'id', value: ({ id }) => id, fixed: true },
  { name: 'state', value: ({ state }) => state },
  { name: 'mac', value: ({ mac }) => mac },
]

const actionColumns: Column<ActionRow>[] = [
  ...entryColumns,
  { name: 'agent', value: ({ action }) => action.plan.agent, fixed: true },
  { name: 'tool', value: ({ action }) => action.plan.tool, fixed: true },
  { name: 'requester', value: ({ action }) => action.plan.user, fixed: true },
  { name: 'tenant', value: ({ action }) => action.plan.tenant, fixed: true },
  { name: 'resource', value: ({ action }) => action.plan.resource, fixed: true },
  { name: 'run_id', value: ({ action }) => action.plan.run?.runId, fixed: true },
  { name: 'created_at', value: ({ action }) => action.createdAt, type: 'timestamptz', fixed: true },
  {
    name: 'asked_hash',
    value: ({ action }) => action.askedHash ?? action.plan.suppliedHash ?? action.plan.inputHash,
    fixed: true,
  },
  { name: 'status', value: ({ action }) => action.status },
  { name: 'reason', value: ({ action }) => action.policy.reason?.replace(/\p{Cc}/gu, ' ') },
  { name: 'approval_id', value: ({ action }) => action.approval?.approvalId },
  { name: 'audience', value: ({ action }) => audienceOf(action).join(BETWEEN_ITEMS), type: 'list' },
  { name: 'barred', value: ({ action }) => barredFrom(action).join(BETWEEN_ITEMS), type: 'list' },
  { name: 'due_at', value: ({ action }) => dueAt(action), type: 'timestamptz' },
  {
    name: 'expires_at',
    value: ({ action }) => (action.status === 'pending_approval' ? action.expiresAt : undefined),
    type: 'timestamptz',
  },
  { name: 'decided_at', value: ({ action }) => decidedAt(action), type: 'timestamptz' },
  {
    name: 'ready_at',
    value: ({ action }) => (awaitsWorker(action) ? action.updatedAt : undefined),
    type: 'timestamptz',
  },
  { name: 'stands_until', value: ({ action }) => standsUntil(action), type: 'timestamptz' },
  { name: 'copy_batch', value: ({ action }) => (needsCopy(action) ? action.plan.copy![0] : undefined), type: 'bigint' },
]

/** A job that has no time is no longer due, and is deleted. */
const jobColumns: Column<Partial<JobRow>>[] = [
  { name: 'action_id', value: ({ actionId }) => actionId, fixed: true },
  { name: 'lane', value: ({ lane }) => lane, fixed: true },
  { name: 'due_at', value: ({ dueAt }) => dueAt, type: 'timestamptz' },
]

let parameters = 6

/** The rows as the statement's next parameters give them; none unless the position has moved. */
function given(columns: Column<never>[]): string {
  const typed = columns.map(
    ({ name, type }) =>
      `${type === 'list' ? `string_to_array(${name}, chr(30))` : `${name}::${type ?? 'text'}`} AS ${name}`,
  )
  const arrays = columns.map(() => `string_to_array($${++parameters} COLLATE "C", chr(31), '')`)
  // Each text begins with a separator, or a lone empty value would be read as no rows. That first row is left out here.
  return `SELECT ${typed.join(', ')} FROM unnest(${arrays.join(', ')}) AS given (${columns.map(({ name }) => name).join(', ')})
          WHERE ${columns[0]!.name} IS NOT NULL AND EXISTS (SELECT FROM moved)`
}

function upsert(table: string, key: string, columns: Column<never>[], source: string): string {
  const updates = columns.flatMap(({ name, fixed }) => (fixed ? [] : `${name} = excluded.${name}`))
  return `INSERT INTO ${table} (stream, ${columns.map(({ name }) => name).join(', ')}) SELECT $1, * FROM (${source}) AS source
          ON CONFLICT (${key}) DO UPDATE SET ${updates.join(', ')}`
}

/** One statement, so that the rows and the position change together or not at all. */
export const WRITE = `
  WITH moved AS (
    UPDATE holdpoint_positions SET commit_seq = $3, receipt_seq = $4, hash = $5, mac = $6
    WHERE stream = $1 AND hash = $2 RETURNING 1
  ), actions AS (${upsert('holdpoint_actions', 'id', actionColumns, given(actionColumns))}
  ), entries AS (${upsert('holdpoint_entries', 'id', entryColumns, given(entryColumns))}
  ), jobs AS (${given(jobColumns)}
  ), due AS (${upsert('holdpoint_jobs', 'action_id, lane', jobColumns, 'SELECT * FROM jobs WHERE due_at IS NOT NULL')}
  ), done AS (
    DELETE FROM holdpoint_jobs AS old USING jobs
    WHERE jobs.due_at IS NULL AND old.action_id = jobs.action_id AND old.lane = jobs.lane
  )
  SELECT FROM moved`

/** The statement's parameters after the first six. */
export function valuesOf(rows: Row[]): string[] {
  const actions = rows.filter((row): row is ActionRow => row.action !== undefined)
  const join = <Source>(columns: Column<Source>[], sources: Source[]): string[] =>
    columns.map(({ value }) => BETWEEN_ROWS + sources.map(value).join(BETWEEN_ROWS))
  return [
    ...join(actionColumns, actions),
    ...join(
      entryColumns,
      rows.filter(({ action }) => !action),
    ),
    ...join(
      jobColumns,
      actions.flatMap(({ action }) => jobRowsOf(action)),
    ),
  ]
}

/** Every lane that the action has ever had, each with its earliest job. */
function jobRowsOf(action: ActionState): Partial<JobRow>[] {
  const lanes = lanesOf(action)
  if (lanes.length === 0) return []
  const earliest = new Map<string, string | undefined>(lanes.map((lane) => [lane, undefined]))
  for (const { lane, dueAt } of jobsOf(action)) if (dueAt <= (earliest.get(lane) ?? dueAt)) earliest.set(lane, dueAt)
  return [...earliest].map(([lane, dueAt]) => ({ actionId: action.actionId, lane, dueAt }))
}
