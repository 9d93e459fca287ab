import type { KeyFolder, ServiceName } from '#keys'
import { askServers, Bus, describeStreams, type ServerReport } from '#nats'
import { messageOf, MINIMUM_NATS, natsTooOld } from '#protocol'
import { systemLogin } from '#topology'
import { count } from '../output.js'
import { checksOf, type Check } from './check.js'

const { pass, advise, fail } = checksOf('nats')

const CONNECT_TIMEOUT_MS = 5000
const REWRITE = 'Write its configuration with `holdpoint nats config`, and restart it.'

/** Where NATS is, and as which service to ask it. */
export interface NatsAccess {
  url: string
  keys: KeyFolder
  service: ServiceName
}

interface JetStreamReport {
  disabled?: boolean
  config: { sync_always?: boolean }
  /** Only the leader gives `replicas`. */
  meta_cluster?: { cluster_size: number; replicas?: { name: string }[] }
}

async function asUser<Result>(
  url: string,
  login: { user: string; password: string },
  work: (bus: Bus) => Promise<Result>,
): Promise<Result> {
  const bus = await Bus.connect({ url, ...login, inboxPrefix: `_INBOX_${login.user}`, timeoutMs: CONNECT_TIMEOUT_MS })
  return work(bus).finally(() => bus.close())
}

/** Asks the servers themselves whether they fsync. One that is down cannot say, and stores nothing meanwhile. */
export async function checkServers({ url, keys, service }: NatsAccess): Promise<Check[]> {
  let reports: ServerReport<JetStreamReport>[]
  try {
    reports = await asUser(url, systemLogin(keys, service), (bus) => askServers<JetStreamReport>(bus, 'JSZ'))
  } catch (error) {
    const remedy = "The server must be up, and have Holdpoint's system users, as `holdpoint nats config` writes them."
    return [fail('fsync', `Cannot tell whether it fsyncs (${messageOf(error)}).`, remedy)]
  }
  const stores = reports.filter(({ data }) => !data.disabled)
  if (stores.length === 0) return [fail('fsync', 'No server has JetStream.', REWRITE)]
  return [...stores.flatMap(checkServer), checkCluster(stores)]
}

export function checkCluster(stores: ServerReport<JetStreamReport>[]): Check {
  const size = Math.max(...stores.map(({ data }) => data.meta_cluster?.cluster_size ?? 1))
  const answered = `${stores.length} of ${count(size, 'server')} answered`
  if (stores.length < size) return advise('servers', `${answered}.`, 'Start the others.')
  const leader = stores.find(({ data }) => data.meta_cluster?.replicas)
  if (!leader || size !== 2 || stores.length === size) return pass('servers', answered)
  const members = [leader.server, ...leader.data.meta_cluster!.replicas!].map(({ name }) => name)
  const others = stores.map(({ server }) => server.name).filter((name) => !members.includes(name))
  const remedy = `Restart ${others.join(' and ')}, and check again.`
  return fail('servers', 'Only two servers have joined the cluster, so it cannot keep three copies.', remedy)
}

function checkServer({ server, data }: ServerReport<JetStreamReport>): Check[] {
  const { name, ver: version } = server as typeof server & { ver: string }
  // A server that was given no name has its id for one.
  const who = name === server.id ? 'The server' : name
  const tooOld = natsTooOld(version, who)
  return [
    tooOld
      ? fail('version', tooOld, `Upgrade it to ${MINIMUM_NATS} or later.`)
      : pass('version', `${who} is ${version}`),
    data.config.sync_always
      ? pass('fsync', `${who} writes each message to disk before it acknowledges it`)
      : fail(
          'fsync',
          `${who} acknowledges messages before they are on disk.`,
          'Set `sync_interval: always` in its jetstream block, and restart it.',
        ),
  ]
}

export async function checkStreams({ url, keys, service }: NatsAccess): Promise<Check[]> {
  try {
    return await asUser(url, { user: service, password: keys.read(`nats-${service}.key`) }, async (bus) => {
      const streams = await describeStreams(bus)
      const names = (found: typeof streams): string => found.map(({ name }) => name).join(', ')
      const single = streams.filter(({ isClustered, replicas }) => isClustered && replicas < 3)
      const behind = streams.filter(({ replicas, current }) => current < replicas)
      const faults = [
        single.length > 0 &&
          fail(
            'replicas',
            `Fewer than three copies of ${names(single)}.`,
            'Stop the services, back up, and `restore --nothing-lost` onto empty servers, which makes three of each.',
          ),
        behind.length > 0 &&
          fail(
            'replicas',
            `A copy is down or behind for ${names(behind)}.`,
            'Start every server, and let it catch up.',
          ),
      ].filter((fault) => fault !== false)
      const whole = pass('replicas', `${count(streams.length, 'stream')}, with every copy current`)
      return [pass('login', `${service} is let in`), ...(faults.length > 0 ? faults : [whole])]
    })
  } catch (error) {
    return [fail('login', error, 'Check NATS_URL, and that the server was configured from these keys.')]
  }
}
