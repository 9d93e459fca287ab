import { RequestStrategy } from 'nats'
import { HoldpointError, messageOf } from '#protocol'
import type { Bus } from './bus.js'

export interface ServerReport<Data> {
  server: { id: string; name: string }
  data: Data
}

const TIMEOUT_MS = 3000
/** Nothing says how many servers will answer, so a silence this long ends the wait. */
const SILENCE_MS = 300

/** Asks every server of the cluster for one of its monitoring reports. `bus` must be in the system account. */
export async function askServers<Data>(
  { connection }: Bus,
  report: 'CONNZ' | 'JSZ' | 'VARZ',
  options: object = {},
): Promise<ServerReport<Data>[]> {
  const reports: ServerReport<Data>[] = []
  try {
    const wait = { strategy: RequestStrategy.JitterTimer, maxWait: TIMEOUT_MS, jitter: SILENCE_MS }
    for await (const message of await connection.requestMany(
      `$SYS.REQ.SERVER.PING.${report}`,
      JSON.stringify(options),
      wait,
    )) {
      const { error, ...answer } = message.json<ServerReport<Data> & { error?: { description: string } }>()
      if (error) throw new Error(error.description)
      reports.push(answer)
    }
    if (reports.length === 0) throw new Error('no server answered')
    return reports
  } catch (cause) {
    throw new HoldpointError('unavailable', `nats-server did not report ${report}: ${messageOf(cause)}`, { cause })
  }
}
