import { execFile } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { afterEach, beforeEach, expect, test } from '@jest/globals'
import { KeyFolder } from '#keys'
import { Bus } from '#nats'
import { checkCluster } from '../../dist/services/cli/checks/nats.js'
import { failure } from '../cli/helpers.js'
import { makeWhole } from '../faults/whole-cluster.mjs'
import { eventually, refundConfig } from '../support/gate.js'
import { certify, pathWithPrograms, Site } from './servers.js'

const SCRIPT = fileURLToPath(new URL('../../deploy/nats/cluster.sh', import.meta.url))

let site, keys
beforeEach(() => {
  site = new Site()
  ;(keys = new KeyFolder(join(site.data, 'keys'))).create()
})
afterEach(() => site.dispose())

test('deploy/nats/cluster.sh gives three nodes that cluster over TLS, and doctor finds a stream with one copy', async () => {
  const network = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`
  const hosts = [1, 2, 3].map((number) => `${network}.${number}`)
  const { caFile, certFile, keyFile } = certify(site.folder, 'nodes', hosts.join(',IP:'))
  const tls = ['--tls-cert', certFile, '--tls-key', keyFile, '--tls-ca', caFile]
  const env = { PATH: await pathWithPrograms(site.folder) }
  await promisify(execFile)(SCRIPT, ['nodes', ...hosts, ...tls], { cwd: site.folder, env })
  const configOf = (host, index) =>
    readFileSync(join(site.folder, `nodes/nats-${index}.conf`), 'utf8')
      .replace(/\b(0\.0\.0\.0|127\.0\.0\.1):/g, `${host}:`)
      .replace('/var/lib/nats', join(site.folder, host))
  const startNode = async (host, index) => {
    let { server } = await site.startNats(configOf(host, index))
    const restart = async () => {
      await site.signal(server, 'SIGTERM')
      ;({ server } = await site.startNats(configOf(host, index)))
    }
    return { name: `nats-${index}`, monitor: `${host}:8222`, restart }
  }
  await makeWhole(await Promise.all(hosts.map(startNode)))

  const [url, user] = [hosts.map((host) => `tls://${host}`).join(), 'action-ledger']
  const login = { user, password: keys.read(`nats-${user}.key`), inboxPrefix: `_INBOX_${user}` }
  const bus = await Bus.connect({ url, ...login, timeoutMs: 30_000, files: { caFile } })
  site.clients.push(bus)
  const { streams } = await bus.connection.jetstreamManager({ checkAPI: false, timeout: 500 })
  await eventually(() => streams.add({ name: 'HP_LONELY', num_replicas: 1 }), 60_000)

  site.configure(refundConfig())
  await eventually(async () => {
    const { stdout } = await site.cli(['doctor'], { env: { NATS_URL: url, HOLDPOINT_NATS_CA: caFile } })
    expect(stdout).toMatch(/FAIL +nats +replicas .* of HP_LONELY\.[^]*3 of 3 servers answered/)
    return true
  })
}, 180_000)

// No test can make nats-server do this, so these are the reports that it gave when it did.
test('doctor names a node that the cluster has formed without', () => {
  const reportOf = (name, replicas) => ({ server: { name }, data: { meta_cluster: { cluster_size: 2, replicas } } })
  const reports = [reportOf('nats-0'), reportOf('nats-1', [{ name: 'nats-2' }]), reportOf('nats-2')]
  expect(checkCluster(reports)).toMatchObject({ ok: false, remedy: 'Restart nats-0, and check again.' })
})

test.each([
  [['--name', 'n1'], 'all of --name'],
  [['--routes', 'a:6222,b'], 'a host and a port'],
  [['--tls-cert', 'a.crt'], 'both'],
  [['--tls-cert', 'a.crt', '--tls-key', 'a.key', '--tls-verify'], '--tls-ca'],
])('nats config %j is refused', async (options, hint) => {
  expect(await failure(site, ['nats', 'config', ...options], 'usage')).toContain(hint)
})

test("keys split leaves another gate's keys alone", async () => {
  const other = new KeyFolder(join(site.folder, 'split/policy/keys'))
  other.create()
  await failure(site, ['keys', 'split', 'split'], 'key_mismatch')
  expect(other.id).not.toBe(keys.id)
})
