import { tmpdir } from 'node:os'
import { HoldpointError, limits } from '#protocol'
import { startRunner } from '../../runner/index.js'
import type { Context } from '../context.js'
import { createLog, Host } from '../hosting/host.js'
import { count } from '../output.js'
import { connectAgent } from './agent.js'

/** The longest there is, so that a "go" which a dying gate had recorded is still heard once it is back. */
const CALL_TIMEOUT_MS = limits.callTimeoutMs - limits.waitMs

export interface HostOptions {
  agent?: string
  slots: number
  work?: string
  env?: string[]
}

export function hostRunner(context: Context, { agent, slots, work = tmpdir(), env = [] }: HostOptions): Promise<void> {
  if (work === '') throw new HoldpointError('usage', '--work must not be empty')
  const log = createLog(context.json)
  const host = new Host()
  return host.run(async () => {
    const session = await connectAgent(context, agent, CALL_TIMEOUT_MS)
    host.onStop(() => session.close())
    await host.keep(startRunner(session, { slots, work, env, log }))
    host.onStop(() => log.info('Draining: no more runs are taken. A second signal kills the steps that are running.'))
    context.show({ slots }, () => `The runner is ready, with ${count(slots, 'slot')}.`)
  })
}
