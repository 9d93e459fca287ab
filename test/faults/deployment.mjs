import { execFile } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { findNatsServer } from '#embedded'
import { KeyFolder, serviceNames, Tokens } from '#keys'
import { Bus, JetStream, KeyValue } from '#nats'
import { leaseBucket, logStream, natsConfig } from '#topology'
import { Member } from './member.mjs'
import { Relay } from './proxy.mjs'
import { until } from './until.mjs'
import { makeWhole } from './whole-cluster.mjs'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))
const CLI = here('../../dist/services/cli/main.js')
const local = (port) => `127.0.0.1:${port}`

/** The receipt stream of each agent, as the configuration has it. */
export const STREAMS = { ada: 'east', bob: 'west' }

/** Below the range that the system hands out, so that nothing takes a port while its process is down. */
async function freePorts(count) {
  const ports = new Set()
  while (ports.size < count) {
    const server = createServer().listen(randomInt(10_000, 30_000), '127.0.0.1')
    if (!(await once(server, 'listening').catch(() => false))) continue
    ports.add(server.address().port)
    await once(server.close(), 'close')
  }
  return [...ports]
}

/** Three nats-server nodes, PostgreSQL and two replicas of each service, which reach the nodes through relays. */
export class Deployment {
  folder = mkdtempSync(join(tmpdir(), 'holdpoint-faults-'))
  keys = new KeyFolder(join(this.folder, '.holdpoint', 'keys'))
  nodes = []
  services = []
  relays = []
  nodeFlags = []

  get members() {
    return [...this.nodes, ...this.services]
  }

  async start(startPostgres) {
    copyFileSync(here('holdpoint.config.ts'), join(this.folder, 'holdpoint.config.ts'))
    const ports = await freePorts(11)
    const [binary] = await Promise.all([
      findNatsServer(() => {}),
      startPostgres().then((postgres) => (this.postgres = postgres)),
      promisify(execFile)(process.execPath, [CLI, 'keys', 'init'], { cwd: this.folder }),
    ])
    this.nodes = [1, 2, 3].map((number) => {
      const launch = () => [binary, ['-c', `nats-${number}.conf`], { cwd: this.folder }]
      const [port, routePort, monitorPort] = ports.splice(0, 3)
      const node = new Member(`nats-${number}`, this.folder, launch, /Server is ready$/)
      return Object.assign(node, { port, routePort, monitor: local(monitorPort) })
    })
    this.writeNatsConfigs()
    await Promise.all(this.nodes.map((node) => node.start()))
    await makeWhole(this.nodes)
    await this.untilHealthy()
    this.gatewayPorts = ports
    for (const service of serviceNames) for (const replica of [1, 2]) await this.addService(service, replica)
    await Promise.all(this.services.map((service) => service.start()))

    const user = 'action-ledger'
    const login = { user, password: this.keys.read(`nats-${user}.key`), inboxPrefix: `_INBOX_${user}` }
    this.bus = await Bus.connect({ url: this.natsUrl, ...login, timeoutMs: 10_000 })
    this.jetStream = await JetStream.on(this.bus)
  }

  async addService(service, replica) {
    const { relays, url } = await this.relaysToNats()
    const { HOLDPOINT_URL, HOLDPOINT_TOKEN, ...inherited } = process.env
    const port = String(this.gatewayPorts[replica - 1])
    const launch = () => {
      const given = { NATS_URL: url, DATABASE_URL: this.postgres.url, FAULT_CONDITIONS: JSON.stringify(conditions) }
      const options = { cwd: this.folder, env: { ...inherited, ...given }, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] }
      const flags = [...this.nodeFlags, '--import', here('preload.mjs')]
      return [process.execPath, [...flags, CLI, 'serve', service, '--port', port], options]
    }
    const conditions = { skewMs: 0, hasFence: true }
    const member = new Member(`${service}-${replica}`, this.folder, launch, / is ready( at \S+)?$/)
    const impose = (changes) => member.child.send(Object.assign(conditions, changes), () => {})
    this.services.push(Object.assign(member, { service, relays, impose }))
  }

  /** Not through any relay. */
  get natsUrl() {
    return this.nodes.map(({ port }) => `nats://${local(port)}`).join(',')
  }

  async relaysToNats() {
    const relays = await Promise.all(this.nodes.map(({ port }) => Relay.to(port)))
    this.relays.push(...relays)
    return { relays, url: relays.map(({ address }) => `nats://${address}`).join(',') }
  }

  async relaysToGateways() {
    const relay = await Relay.to(...this.gatewayPorts)
    this.relays.push(relay)
    return { relays: [relay], url: `http://${relay.address}` }
  }

  /** What `holdpoint nats config` prints, and optionally a limit on the gate's account. */
  writeNatsConfigs(limits) {
    const routes = this.nodes.map(({ routePort }) => local(routePort))
    for (const { name, port, routePort, monitor } of this.nodes) {
      const cluster = { name, listen: local(routePort), routes }
      const options = { storeDir: join(this.folder, name), listen: local(port), monitor, cluster }
      const config = JSON.parse(natsConfig(this.keys, options))
      if (limits) config.accounts.HOLDPOINT.jetstream = limits
      writeFileSync(join(this.folder, `${name}.conf`), JSON.stringify(config, null, 2), { mode: 0o600 })
    }
  }

  monitor({ monitor }, path) {
    return fetch(`http://${monitor}${path}`, { signal: AbortSignal.timeout(5000) })
  }

  /** Every node has caught up with every stream, so that the cluster can stand to lose any one. */
  async untilHealthy() {
    for (const node of this.nodes) {
      await until(`${node.name} is healthy`, async () => {
        const { status, error } = await (await this.monitor(node, '/healthz')).json()
        if (status !== 'ok') throw new Error(error)
        return true
      })
    }
  }

  /** Each stream as the node sees it. */
  async streamsOn(node) {
    const { account_details: accounts } = await (await this.monitor(node, '/jsz?streams=1&config=1')).json()
    return accounts.find(({ name }) => name === 'HOLDPOINT').stream_detail
  }

  nodeLeading(stream) {
    return until(`a node leads ${stream}`, async () => {
      const { cluster } = (await this.streamsOn(this.nodes[0])).find(({ name }) => name === logStream(stream).name)
      return this.nodes.find(({ name }) => name === cluster.leader)
    })
  }

  ledgerLeading(stream) {
    return until(`a ledger leads ${stream}`, async () => {
      const holder = await (await KeyValue.open(this.jetStream, leaseBucket)).get(stream)
      return this.services.find(({ child }) => String(child.pid) === holder?.split(' ')[2])
    })
  }

  replicasOf(service) {
    return this.services.filter((member) => member.service === service)
  }

  token(role, name) {
    return new Tokens(this.keys.read('tokens.key')).issue({ role, name })
  }

  async stop({ keepsFolder = false } = {}) {
    await Promise.all([this.bus?.close(), ...this.members.map((member) => member.dispose())])
    for (const relay of this.relays) relay.close()
    await this.postgres?.stop()
    if (!keepsFolder) rmSync(this.folder, { recursive: true, force: true })
  }
}
