import type { Logger } from 'pino'
import { HoldpointError } from '#protocol'
import { openAdminPort, startTracing } from '#telemetry'
import { framesOf } from '#transport'
import type { Context } from '../context.js'
import { codedError, note } from '../output.js'
import { urlOf } from './host.js'
import { createLog } from './log.js'

export interface AdminOptions {
  adminPort?: number
  adminHost?: string
}

/** It opens first, so that a probe can tell a process that is starting from one that is dead. */
async function openAdmin({ adminHost, adminPort }: AdminOptions, log: Logger): Promise<void> {
  if (adminPort === undefined) {
    if (adminHost !== undefined) throw new HoldpointError('usage', '--admin-host needs --admin-port')
    return
  }
  const host = adminHost ?? '127.0.0.1'
  log.info({ adminUrl: urlOf({ host, port: await openAdminPort(host, adminPort) }) }, 'The admin port is open')
}

/** Node prints these by itself, as text, and a crash with its message, which may quote an input. */
function logWhatNodeWouldPrint(log: Logger): void {
  if (process.listenerCount('warning') > 0)
    process.removeAllListeners('warning').on('warning', ({ name, message }) => log.warn({ name }, message))
  process.on('uncaughtException', (error: unknown) => {
    const name = error instanceof Error ? error.name : typeof error
    log.fatal({ event: 'crashed', name, frames: framesOf(error) }, 'The process failed unexpectedly')
    process.exit(1)
  })
}

/** Runs `up`, or one service, with the admin port, the traces and the last line of its log. */
export async function observed(
  context: Context,
  service: string | undefined,
  options: AdminOptions,
  host: () => Promise<void>,
): Promise<void> {
  const asJson = context.json || service !== undefined
  const log = createLog(asJson, service)
  if (asJson) logWhatNodeWouldPrint(log)
  const tracing = await startTracing(log)
  try {
    await openAdmin(options, log)
    await host()
  } catch (thrown) {
    const error = codedError(thrown).toJSON()
    // It is both a line of the log, at any log level, and the `{ error }` that every command fails with.
    const line = { error, level: 'fatal', time: new Date(), service: service ?? 'holdpoint', event: 'halted' }
    if (asJson) note(JSON.stringify({ ...line, msg: 'The process cannot go on' }))
    if (!context.json) throw thrown
    process.exitCode = 1
  } finally {
    await tracing?.flush()
  }
}
