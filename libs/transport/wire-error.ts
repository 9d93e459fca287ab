import type { Logger } from 'pino'
import { HoldpointError, type WireError } from '#protocol'

/** Where an error was thrown, without its message: that may quote an input. */
export function framesOf(error: unknown): string | undefined {
  if (!(error instanceof Error) || !error.stack) return undefined
  const afterMessage = error.stack.slice(error.stack.indexOf(error.message) + error.message.length)
  return afterMessage
    .match(/^\s+at .*$/gm)
    ?.slice(0, 5)
    .join('\n')
}

export function toWireError(error: unknown, log: Logger): WireError {
  if (error instanceof HoldpointError) return error.toJSON()
  log.error(
    { error: error instanceof Error ? error.name : typeof error, frames: framesOf(error) },
    'A call failed unexpectedly',
  )
  return { code: 'internal', message: 'The gate failed unexpectedly; its log says where' }
}
