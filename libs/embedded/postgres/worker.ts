import { existsSync, mkdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { parentPort, workerData } from 'node:worker_threads'
import { PGlite } from '@electric-sql/pglite'
import { PGLiteSocketServer } from '@electric-sql/pglite-socket'
import { Maintenance } from './maintenance.js'
import type { Job, Notice } from './messages.js'
import { SharedSession } from './session.js'

const MAX_CONNECTIONS = 8
const SETTINGS = {
  shared_buffers: '64MB',
  maintenance_work_mem: '32MB',
  max_connections: '4',
  wal_level: 'minimal',
  max_wal_senders: '0',
  wal_init_zero: 'off',
  min_wal_size: '32MB',
  max_wal_size: '128MB',
  random_page_cost: '1.1',
  // ANALYZE holds the one session, and the default sample of 30,000 rows would be a quarter of all its work.
  default_statistics_target: '5',
  log_line_prefix: '%e ',
  log_min_error_statement: 'panic',
}
/** Log lines that begin with the SQLSTATE of a corrupt page or index, or of a table's missing file. */
const CORRUPTION = /^(XX00[12] |58P01 .*"(base|global)\/)/
const FATAL = /^(\w{5} (FATAL|PANIC): |Aborted\()/

function tell(notice: Notice): void {
  parentPort!.postMessage(notice)
}

/** In a worker, `process.exit` ends only the thread, and does so even from inside WebAssembly. */
function die(kind: 'failed' | 'damaged', text: string): never {
  tell({ kind, text })
  process.exit(1)
}

async function create(folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  const db = await PGlite.create({ dataDir: `file://${folder}`, initDbStartParams: ['--no-sync'] })
  // Nothing could ever vacuum the templates, so their age would in the end stop all writes.
  await db.exec('UPDATE pg_database SET datistemplate = false')
  await db.exec('DROP DATABASE template0')
  await db.exec('DROP DATABASE template1')
  await db.close()
  tell({ kind: 'ready' })
}

async function open(folder: string): Promise<PGlite> {
  // Without this file PGlite would run initdb on top of whatever else is left.
  if (!existsSync(join(folder, 'PG_VERSION'))) die('damaged', 'PG_VERSION is missing')
  // The caller holds the folder's lock, and PostgreSQL refuses to start over a half-written pid file.
  rmSync(join(folder, 'postmaster.pid'), { force: true })

  const settings = Object.entries(SETTINGS).flatMap(([name, value]) => ['-c', `${name}=${value}`])
  let opened = false
  try {
    const db = await PGlite.create({
      dataDir: `file://${folder}`,
      startParams: [...PGlite.defaultStartParams, ...settings],
      // PGlite swallows the backend's death and would go on calling into what is left of it.
      onStderr(line) {
        if (CORRUPTION.test(line)) die('damaged', line)
        if (FATAL.test(line)) die(opened ? 'failed' : 'damaged', line)
        return false
      },
    })
    opened = true
    return db
  } catch (error) {
    die('damaged', (error as Error).message)
  }
}

/** PGlite swallows a trap or a stack overflow, after which the next Sync could commit half of a statement. */
function dieOnTrap({ Module: backend }: PGlite): void {
  const step = backend._PostgresMainLoopOnce
  backend._PostgresMainLoopOnce = () => {
    try {
      step()
    } catch (thrown) {
      // An SQL error unwinds through here too, but not as an Error.
      if (thrown instanceof Error) die('failed', thrown.message)
      throw thrown
    }
  }
}

async function serve(folder: string, socketPath: string): Promise<void> {
  const db = await open(folder)
  dieOnTrap(db)
  const maintenance = new Maintenance(db, {
    isBusy: () => session.isInTransaction(),
    onProblem: (text) => tell({ kind: 'problem', text }),
  })
  const session: SharedSession = new SharedSession(db, {
    isAlone: () => server.getStats().activeConnections === 1,
    afterWork: () => maintenance.afterWork(),
    onBroken: (reason) => die('failed', reason),
  })
  const server: PGLiteSocketServer = new PGLiteSocketServer({
    db: session as unknown as PGlite,
    path: socketPath,
    maxConnections: MAX_CONNECTIONS,
  })
  await server.start()

  async function close(): Promise<void> {
    maintenance.stop()
    await server.stop()
    await db.close()
    process.exit(0)
  }
  parentPort!.once('message', () => void close())
  tell({ kind: 'ready' })
}

const { folder, socketPath } = workerData as Job
await (socketPath ? serve(folder, socketPath) : create(folder))
