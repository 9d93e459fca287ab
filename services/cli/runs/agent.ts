import { openSession, type Session } from '#client'
import { HoldpointError, readClaims } from '#protocol'
import type { Context } from '../context.js'

/** With `HOLDPOINT_URL` and an agent's `HOLDPOINT_TOKEN`, nothing is read from the data folder. */
export async function connectAgent(context: Context, agent: string | undefined, timeoutMs?: number): Promise<Session> {
  const url = context.gateUrl('natsUrl')
  if (!context.hasToken && agent === undefined)
    throw new HoldpointError('usage', "Pass --agent, or set HOLDPOINT_TOKEN to an agent's token")
  const token = process.env.HOLDPOINT_TOKEN?.trim() || context.tokens().issueLocal({ role: 'agent', name: agent! })
  const { role, name } = readClaims(token)
  if (role !== 'agent' || name !== (agent ?? name))
    throw new HoldpointError('usage', `HOLDPOINT_TOKEN is for the ${role} ${name}, and not for ${agent ?? 'an agent'}`)
  return openSession({ url, token, timeoutMs })
}
