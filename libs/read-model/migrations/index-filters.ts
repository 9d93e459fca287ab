import type { MigrationInterface, QueryRunner } from 'typeorm'

const COLUMNS = ['agent', 'tool', 'requester', 'tenant', 'resource']

/**
 * Without these, a list that few actions match reads every row. Each has the one column alone, so that PostgreSQL
 * stores a repeated value once and a write costs little; where many actions match, the index by time serves instead.
 */
export class IndexFilters implements MigrationInterface {
  readonly name = 'IndexFilters1798890000000'

  async up(runner: QueryRunner): Promise<void> {
    for (const column of COLUMNS)
      await runner.query(
        `CREATE INDEX holdpoint_actions_by_${column} ON holdpoint_actions (${column}) WHERE ${column} IS NOT NULL`,
      )
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const column of COLUMNS) await runner.query(`DROP INDEX holdpoint_actions_by_${column}`)
  }
}
