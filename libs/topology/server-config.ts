import { deriveKey, type KeyFolder } from '#keys'
import { accountsConfig } from './accounts.js'

/** Addresses are `host:port`, and files are named as the server will see them. */
export interface ServerOptions {
  storeDir: string
  listen: string
  /** Where `/healthz` is served. It has no login. */
  monitor?: string
  /** `routes` names every node, and may include this one. */
  cluster?: { name: string; listen: string; routes: string[] }
  /** For clients and routes alike. Routes always show a certificate; clients must if `verifyClients`. */
  tls?: { certFile: string; keyFile: string; caFile?: string; verifyClients?: boolean }
}

const ROUTE_USER = 'holdpoint-routes'

/** The whole configuration of a nats-server, embedded or deployed. It holds secrets. */
export function natsConfig(keys: KeyFolder, { storeDir, listen, monitor, cluster, tls }: ServerOptions): string {
  const key = keys.read('jetstream.key')
  const certificate = tls && { cert_file: tls.certFile, key_file: tls.keyFile, ca_file: tls.caFile }
  const password = deriveKey(key, 'nats routes').export().toString('hex')
  const config = {
    server_name: cluster?.name,
    listen,
    http: monitor,
    tls: tls && { ...certificate, verify: tls.verifyClients ?? false },
    cluster: cluster && {
      name: 'holdpoint',
      listen: cluster.listen,
      // Clients keep to the addresses that they were given: a node's own may be unreachable, or not in its certificate.
      no_advertise: true,
      authorization: { user: ROUTE_USER, password },
      routes: cluster.routes.map((route) => `nats://${ROUTE_USER}:${password}@${route}`),
      tls: certificate,
    },
    max_payload: 4 * 1024 * 1024,
    max_control_line: 16 * 1024,
    // A replica or node that has frozen is sent its share of the work until it is dropped: in a cluster, within 5 seconds.
    ...(cluster ? { ping_interval: '1s', ping_max: 3 } : { ping_interval: '20s' }),
    jetstream: {
      store_dir: storeDir,
      sync_interval: 'always',
      cipher: 'aes',
      key,
      // Streams reserve their byte limits against these, so they are set past any disk. The limits that count are the streams'.
      max_file_store: 2 ** 50,
      max_memory_store: 2 ** 32,
    },
    ...accountsConfig(keys),
  }
  return `${JSON.stringify(config, null, 2)}\n`
}

export type ConfigPart = 'accounts' | 'system' | 'callout'

/** What goes into one block of a server that is configured by someone else. */
export function natsConfigPart(keys: KeyFolder, part: ConfigPart): string {
  const { accounts, system_account: systemAccount, authorization } = accountsConfig(keys)
  const { [systemAccount]: system, ...own } = accounts as Record<string, object>
  return `${JSON.stringify({ accounts: own, system, callout: authorization }[part], null, 2)}\n`
}
