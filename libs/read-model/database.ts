import 'reflect-metadata'
import pg from 'pg'
import { DataSource, MigrationExecutor, type Repository } from 'typeorm'
import { HoldpointError, messageOf } from '#protocol'
import { ActionRow, EntryRow, JobRow, PositionRow } from './entities.js'
import { CreateReadModel } from './migrations/create-read-model.js'
import { IndexFilters } from './migrations/index-filters.js'

const MIGRATIONS_TABLE = 'holdpoint_migrations'
const TABLES = ['holdpoint_actions', 'holdpoint_entries', 'holdpoint_jobs', 'holdpoint_positions', MIGRATIONS_TABLE]
const ARE_WHOLE = 'SELECT bool_and(to_regclass(name) IS NOT NULL) AS whole FROM unnest($1::text[]) AS name'
const MIGRATION_LOCK = 0x686f6c64
const STALL_MS = 2000
const migrations = [CreateReadModel, IndexFilters]

export function isMissingTable(error: unknown): boolean {
  return ((error as Error).cause as { code?: string } | undefined)?.code === '42P01'
}

/**
 * The pool stops listening to a client a moment before TypeORM starts to. A server that hangs up in between would end
 * this process; heard here, it fails the next query.
 */
class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config)
    this.on('error', () => undefined)
  }
}

export class Database {
  private constructor(
    private readonly source: DataSource,
    /** It lives and dies with this process, which is its only writer. */
    readonly isEmbedded: boolean,
  ) {}

  static async connect(url: string, poolSize: number, isEmbedded = false): Promise<Database> {
    const source = new DataSource({
      type: 'postgres',
      driver: pg,
      url,
      poolSize,
      applicationName: 'holdpoint',
      connectTimeoutMS: 30_000,
      extra: { Client, idleTimeoutMillis: 0, query_timeout: 120_000, keepAlive: true },
      // An idle connection that breaks is replaced at the next query.
      poolErrorHandler: () => undefined,
      installExtensions: false,
      entities: [ActionRow, EntryRow, JobRow, PositionRow],
      migrations,
      migrationsTableName: MIGRATIONS_TABLE,
    })
    try {
      return new Database(await source.initialize(), isEmbedded)
    } catch (cause) {
      throw new HoldpointError('database_failed', `Cannot connect to PostgreSQL: ${messageOf(cause)}`, { cause })
    }
  }

  /** Brings the schema up to date, one ledger at a time. If a table was dropped, it starts again from nothing. */
  async migrate(): Promise<void> {
    // Each term begins here, and a ledger that froze while it held the lock would keep out its successor.
    if ((await this.pendingMigrations()) === 0) return
    return this.attempt(() =>
      this.source.transaction(async ({ queryRunner: runner }) => {
        await runner!.query(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`)
        const [{ whole }] = (await runner!.query(ARE_WHOLE, [TABLES])) as [{ whole: boolean }]
        if (!whole) await runner!.query(`DROP TABLE IF EXISTS ${TABLES.join(', ')} CASCADE`)
        const executor = new MigrationExecutor(this.source, runner)
        await executor.executePendingMigrations()
        if ((await executor.getExecutedMigrations()).length <= migrations.length) return
        throw new HoldpointError('format_unsupported', 'A newer release of Holdpoint has migrated this database')
      }),
    )
  }

  /** How many `migrate` would apply; below zero after a newer release. It needs only the right to read. */
  async pendingMigrations(): Promise<number> {
    const [tables] = await this.query<{ whole: boolean }>(ARE_WHOLE, [TABLES])
    return migrations.length - (tables!.whole ? (await this.query(`SELECT FROM ${MIGRATIONS_TABLE}`)).length : 0)
  }

  query<Result>(sql: string, parameters: unknown[] = []): Promise<Result[]> {
    return this.attempt(() => this.source.query<Result[]>(sql, parameters))
  }

  /** The server ends it if this process stalls, since a frozen ledger's locks would keep out its successor. */
  transaction<Result>(work: (query: Database['query']) => Promise<Result>): Promise<Result> {
    return this.attempt(() =>
      this.source.transaction(async (manager) => {
        if (!this.isEmbedded) await manager.query(`SET LOCAL idle_in_transaction_session_timeout = ${STALL_MS}`)
        return work((sql, values) => manager.query(sql, values))
      }),
    )
  }

  withActions<Result>(work: (actions: Repository<ActionRow>) => Promise<Result>): Promise<Result> {
    return this.attempt(() => work(this.source.getRepository(ActionRow)))
  }

  async stop(): Promise<void> {
    await this.source.destroy()
  }

  private async attempt<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work()
    } catch (cause) {
      if (cause instanceof HoldpointError) throw cause
      throw new HoldpointError('unavailable', `PostgreSQL failed: ${messageOf(cause)}`, { cause })
    }
  }
}
