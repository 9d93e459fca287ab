import type { Command } from 'commander'
import { HoldpointError, readClaims } from '#protocol'
import { wholeNumber, type Context } from './context.js'

/** What the commands share that ask the gate on behalf of someone else's agent. */
export interface AgentOptions {
  user: string
  tenant?: string
  prefix?: string
  retryWindow?: number
}

export function addAgentOptions(command: Command): Command {
  return command
    .requiredOption('--user <name>', 'the person that the agent acts for')
    .option('--tenant <tenant>', 'their tenant')
    .option('--prefix <text>', "goes before each tool's name in policy")
    .option(
      '--retry-window <ms>',
      'for how long an identical call is a retry of an approved one (default: 60000)',
      wholeNumber(0, 86_400_000),
    )
}

export function agentToken(): string {
  const token = process.env.HOLDPOINT_TOKEN?.trim()
  if (token && readClaims(token).role === 'agent') return token
  throw new HoldpointError(
    'unauthenticated',
    "Set HOLDPOINT_TOKEN to an agent's token, from `holdpoint token agent NAME`",
  )
}

export function gateUrl({ folder }: Context): string {
  const url = process.env.HOLDPOINT_URL || folder.running()?.url
  if (url) return url
  throw new HoldpointError('unavailable', `No gate is running on ${folder.path}, and HOLDPOINT_URL is not set`)
}
