import type { Command } from 'commander'
import { HoldpointError } from '#protocol'
import { run, type Context } from '../context.js'
import { connectDatabase } from '../hosting/services.js'
import { count } from '../output.js'

export function addMigrateCommands(program: Command): void {
  program.command('migrate').description('bring the tables at DATABASE_URL up to date').action(run(migrate))
}

async function migrate(context: Context): Promise<void> {
  const url = process.env.DATABASE_URL
  if (!url) throw new HoldpointError('usage', 'Set DATABASE_URL. `holdpoint up` migrates its own database.')
  const database = await connectDatabase(url, 1)
  try {
    const applied = await database.pendingMigrations()
    await database.migrate()
    context.show({ applied }, () =>
      applied > 0 ? `Applied ${count(applied, 'migration')}.` : 'The database is up to date.',
    )
  } finally {
    await database.stop()
  }
}
