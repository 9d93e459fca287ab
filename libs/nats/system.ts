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

interface Connections {
  total: number
  connections?: { cid: number; authorized_user?: string }[]
}

const CONNECTIONS_PER_PAGE = 2048

/** Closes the account's connections whose user is picked, on every server that answers. */
export async function closeConnections(bus: Bus, account: string, isPicked: (user: string) => boolean): Promise<void> {
  // All pages are read first, since closing a connection moves those behind it to an earlier one.
  const picked: { serverId: string; cid: number }[] = []
  for (let offset = 0, isMore = true; isMore; offset += CONNECTIONS_PER_PAGE) {
    const page = { acc: account, auth: true, offset, limit: CONNECTIONS_PER_PAGE }
    const reports = await askServers<Connections>(bus, 'CONNZ', page)
    for (const { server, data } of reports)
      for (const { cid, authorized_user: user = '' } of data.connections ?? [])
        if (isPicked(user)) picked.push({ serverId: server.id, cid })
    isMore = reports.some(({ data }) => data.total > offset + CONNECTIONS_PER_PAGE)
  }
  // The only refusal is for a connection that has gone already.
  const kicks = picked.map(({ serverId, cid }) =>
    bus.connection.request(`$SYS.REQ.SERVER.${serverId}.KICK`, JSON.stringify({ cid }), { timeout: TIMEOUT_MS }),
  )
  await Promise.all(kicks).catch((cause: unknown) => {
    throw new HoldpointError('unavailable', `nats-server did not close a connection: ${messageOf(cause)}`, { cause })
  })
}
