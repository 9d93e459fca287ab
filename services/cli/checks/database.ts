import type { Database } from '#read-model'
import { connectDatabase } from '../hosting/services.js'
import { count } from '../output.js'
import { checksOf, type Check } from './check.js'

const { pass, advise, fail } = checksOf('postgres')

export async function checkDatabase(url: string): Promise<Check[]> {
  let database: Database | undefined
  try {
    database = await connectDatabase(url, 1)
    return [await checkServer(database), await checkMigrations(database)]
  } catch (error) {
    return [fail('connection', error, 'Check DATABASE_URL, and that the server is up.')]
  } finally {
    await database?.stop()
  }
}

async function checkServer(database: Database): Promise<Check> {
  const [server] = await database.query<{ version: string; ssl: boolean | null }>(
    'SELECT version(), (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())',
  )
  const { version, ssl } = server!
  if (/emscripten|pglite/i.test(version))
    return fail('server', 'DATABASE_URL names an embedded PostgreSQL.', 'Give the address of a real server.')
  return pass('server', `${version.split(' ', 2).join(' ')}, ${ssl ? 'over' : 'without'} TLS`)
}

async function checkMigrations(database: Database): Promise<Check> {
  const pending = await database.pendingMigrations()
  if (pending === 0) return pass('migrations', 'up to date')
  if (pending < 0)
    return fail('migrations', 'A newer release has migrated this database.', 'Run that release, or empty the database.')
  return advise('migrations', `${count(pending, 'migration')} to apply.`, 'Run `holdpoint migrate`, or start a ledger.')
}
