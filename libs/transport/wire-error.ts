import type { Logger } from 'pino'
import { HoldpointError, type WireError } from '#protocol'

/** Where an error was thrown, without its message: that may quote an input. */
export function framesOf(error: unknown): string | undefined {
  if (!(error instanceof Error) || !error.stack) return undefined
  // The stack keeps the message as it first was, so after a change to it only their shape tells frames from that text.
  return error.stack
    .replace(String(error.message), '')
    .match(/^ {4}at .*:\d+:\d+\)?$/gm)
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
