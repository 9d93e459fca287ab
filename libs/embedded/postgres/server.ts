import { join, resolve } from 'node:path'
import { HoldpointError, messageOf } from '#protocol'
import { remove } from '../files.js'
import { type Run, supervise } from '../supervise.js'
import { createDatabase, discardDatabase, forgetTemplate, isVacant } from './folder.js'
import { markClosed, markOpen, wasOpenAtShutdown } from './marker.js'
import { startThread } from './thread.js'

const PORT = 5432

export interface PostgresOptions {
  folder: string
  /** Whoever can reach this folder can connect, so it must be private. */
  socketFolder: string
  onProblem: (line: string) => void
}

export interface Postgres {
  url: string
  stop(): Promise<void>
}

/** Serves PGlite on a Unix socket. What it holds must be derived data: a damaged database is replaced by an empty one. */
export async function startPostgres(options: PostgresOptions): Promise<Postgres> {
  const { onProblem } = options
  const folder = resolve(options.folder)
  const socketFolder = resolve(options.socketFolder)
  const socketPath = join(socketFolder, `.s.PGSQL.${PORT}`)
  let distrust: string | undefined
  let created = false
  let closed = false

  async function serve(): Promise<Run> {
    if (distrust) {
      onProblem(`The database in ${folder} is damaged (${distrust}); starting with an empty one`)
      await discardDatabase(folder)
      // Damage in so young a database may have been copied from the template.
      if (created) await forgetTemplate()
      distrust = undefined
    }
    if (await isVacant(folder)) {
      await createDatabase(folder, onProblem)
      created = true
    }
    await markOpen(folder)
    await remove(socketPath)

    const thread = startThread({ folder, socketPath }, onProblem)
    const ended = thread.ended.then((reason) => {
      if (thread.outcome === 'damaged') distrust = reason
      closed = thread.outcome === 'closed'
      return reason
    })
    await thread.ready
    return { ended, stop: () => thread.stop() }
  }

  /** Tries the database that is there, then a copy of the template, then one straight from initdb. */
  async function serveOrReplace(): Promise<Run> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await serve()
      } catch (error) {
        if (!distrust || attempt === 3) throw error
      }
    }
  }

  try {
    if (await wasOpenAtShutdown(folder)) distrust = 'the machine went down while it was open'
    const first = await serveOrReplace()
    const stopServing = supervise({ name: 'The embedded PostgreSQL', first, restart: serveOrReplace, onProblem })
    let stopped: Promise<void> | undefined
    return {
      url: `postgresql://postgres@${encodeURIComponent(socketFolder)}:${PORT}/postgres?sslmode=disable`,
      stop: () => (stopped ??= stopServing().then(() => (closed ? markClosed(folder) : undefined))),
    }
  } catch (cause) {
    if (cause instanceof HoldpointError) throw cause
    throw new HoldpointError('database_failed', `Cannot keep a database in ${folder}: ${messageOf(cause)}`, { cause })
  }
}
