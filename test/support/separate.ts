import { spawn } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import pg from 'pg'
import { findNatsServer } from '#embedded'
import { KeyFolder, serviceNames } from '#keys'
import { Bus, JetStream } from '#nats'
import { TestGate } from './gate.js'
import { startRealPostgres } from './postgres.js'

/** Runs one statement on a connection of its own, and gives the rows. */
export async function sql(url, text, parameters = []) {
  const client = new pg.Client(url)
  await client.connect()
  try {
    return (await client.query(text, parameters)).rows
  } finally {
    await client.end()
  }
}

/** The deployed form: each service in a `holdpoint serve` process of its own, on a real nats-server and PostgreSQL. */
export class SeparateGate extends TestGate {
  postgres
  postgresOptions
  nats
  /** The newest process of each service. */
  services = {}
  /** Every service process that was started, replicas included. */
  children = []

  async start(config?) {
    if (config) this.configure(config)
    if (!this.postgres) await this.setUp()
    await Promise.all(serviceNames.map((name) => this.startService(name)))
  }

  /** Starts the service again or, if it is running, a replica. Gives the process once it is ready. */
  async startService(name, env = {}) {
    const port = name === 'gateway' && this.url ? new URL(this.url).port : '0'
    const servers = { NATS_URL: this.natsUrl, DATABASE_URL: this.postgres.url }
    const child = this.spawn(['serve', name, '--json', '--port', port], { ...servers, ...env })
    this.children.push((this.services[name] = child))
    const { url } = await this.ready(child)
    if (url) this.url = url
    return child
  }

  /** `kill -9`, and a new process. */
  async restartService(name, env = {}) {
    await this.kill(this.services[name])
    return this.startService(name, env)
  }

  async startNats() {
    const port = this.natsUrl ? new URL(this.natsUrl).port : '-1'
    const options = ['-c', join(this.folder, 'nats.conf'), '-a', '127.0.0.1', '-p', port]
    this.nats = spawn(await findNatsServer(() => {}), options, { stdio: ['ignore', 'ignore', 'pipe'] })
    await new Promise((resolve, reject) => {
      let log = ''
      createInterface(this.nats.stderr).on('line', (line) => {
        log += `${line}\n`
        const address = /Listening for client connections on (\S+)$/.exec(line)?.[1]
        if (address) this.natsUrl = `nats://${address}`
        if (line.endsWith('Server is ready')) resolve()
      })
      this.nats.once('close', () => reject(new Error(`nats-server exited:\n${log}`)))
    })
  }

  /** `kill -9` on one process, or on every service. The servers stay. */
  async kill(child?) {
    await Promise.all((child ? [child] : this.children).map((each) => this.signal(each, 'SIGKILL')))
  }

  async dispose() {
    await this.kill()
    await Promise.all([this.signal(this.nats, 'SIGKILL'), this.postgres?.stop()])
    await super.dispose()
  }

  /** There is no `up` for a command to find, so it is given the gateway and an operator's token. */
  cli(args, { env = {}, input = '' } = {}) {
    const remote = this.url && { HOLDPOINT_URL: this.url, HOLDPOINT_TOKEN: this.token('operator', 'ops') }
    return super.cli(args, { env: { ...remote, ...env }, input })
  }

  sql(text, parameters = []) {
    return sql(this.postgres.url, text, parameters)
  }

  /** JetStream, with the rights that the ledger has. */
  async jetStream() {
    const user = 'action-ledger'
    const password = new KeyFolder(join(this.data, 'keys')).read(`nats-${user}.key`)
    const bus = await Bus.connect({
      url: this.natsUrl,
      user,
      password,
      inboxPrefix: `_INBOX_${user}`,
      timeoutMs: 10_000,
    })
    this.clients.push(bus)
    return JetStream.on(bus)
  }

  async setUp() {
    this.postgres = await startRealPostgres(this.postgresOptions)
    await this.printedBy(['keys', 'init'])
    writeFileSync(join(this.folder, 'nats.conf'), await this.printedBy(['nats', 'config']), { mode: 0o600 })
    await this.startNats()
  }

  async printedBy(args) {
    const { code, stdout, stderr } = await this.cli(args)
    if (code !== 0) throw new Error(`holdpoint ${args.join(' ')} failed:\n${stderr}`)
    return stdout
  }
}
