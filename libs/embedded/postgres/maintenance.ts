import type { PGlite } from '@electric-sql/pglite'

const INTERVAL_MS = 1_000
/** This bounds both the WAL on disk and the recovery after a crash. */
const CHECKPOINT_AFTER_BYTES = 64 * 2 ** 20

/**
 * The statements that are due. Autovacuum looks only once a minute; at its thresholds for growth, a young table under
 * load would be vacuumed and analysed every second here.
 */
const DUE = `
  SELECT format('%s %s', chore, relid::regclass) AS statement
  FROM pg_stat_all_tables JOIN pg_class ON pg_class.oid = relid,
  LATERAL (VALUES
    ('VACUUM', n_dead_tup > 50 + 0.2 * reltuples OR n_ins_since_vacuum > 50000 + 0.2 * reltuples),
    ('VACUUM FREEZE', relkind <> 'p' AND age(relfrozenxid) > 200000000),
    ('ANALYZE', n_mod_since_analyze > 50 + 0.5 * reltuples AND relkind <> 't' AND relid <> 'pg_statistic'::regclass)
  ) AS chores (chore, due)
  WHERE due
  UNION ALL
  SELECT 'CHECKPOINT' FROM pg_control_checkpoint()
  WHERE pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_AFTER_BYTES}`

interface Hooks {
  isBusy: () => boolean
  onProblem: (line: string) => void
}

/** Does the work of the checkpointer and of autovacuum, which PGlite lacks. An idle database has no timer running. */
export class Maintenance {
  private timer: NodeJS.Timeout | undefined
  private due = false
  private checkedAtLsn = ''

  constructor(
    private readonly db: PGlite,
    private readonly hooks: Hooks,
  ) {}

  async afterWork(): Promise<void> {
    this.timer ??= setTimeout(() => {
      this.due = true
      void this.runIfDue()
    }, INTERVAL_MS)
    await this.runIfDue()
  }

  stop(): void {
    clearTimeout(this.timer)
    this.due = false
  }

  /** PGlite awaits only microtasks, so no client's message can come between these statements. */
  private async runIfDue(): Promise<void> {
    if (!this.due || this.hooks.isBusy()) return
    this.due = false
    this.timer = undefined
    try {
      const { rows } = await this.db.query<{ lsn: string }>(
        'SELECT pg_current_wal_insert_lsn() AS lsn, pg_stat_force_next_flush()',
      )
      if (rows[0]!.lsn === this.checkedAtLsn) return
      this.checkedAtLsn = rows[0]!.lsn
      for (const { statement } of (await this.db.query<{ statement: string }>(DUE)).rows) await this.db.exec(statement)
    } catch (error) {
      this.hooks.onProblem(`Maintenance of the embedded PostgreSQL failed: ${(error as Error).message}`)
    }
  }
}
