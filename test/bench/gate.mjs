import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { connect } from 'holdpoint'
import { createJiti } from 'jiti'
import { sampleInput } from './measure.mjs'
import { childrenOf } from './usage.mjs'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))

const CLI = here('../../dist/services/cli/main.js')
/** What the command's first lines give Node. */
const OWN_FLAGS = /exec node (.*) "\$0"/.exec(readFileSync(CLI, 'utf8'))[1].split(' ')

// The SDK does not throw when an outcome goes unrecorded, and such a round trip must not count.
process.on('warning', (warning) => {
  if (warning.code?.startsWith('HOLDPOINT_')) throw warning
})

/** One of the tests' own helpers. */
export function support(name) {
  return createJiti(import.meta.url).import(`../support/${name}.ts`)
}

export function request(tool, noteLength) {
  return { tool, input: sampleInput(noteLength), user: 'customer' }
}

/** `holdpoint up` on a folder of its own, with the benchmark's configuration and every default on. */
export class BenchGate {
  data = mkdtempSync(join(tmpdir(), 'holdpoint-bench-'))
  cli = [CLI, '--data', this.data, '--config', here('holdpoint.config.ts')]
  clients = []

  /** As a user starts it, through its first line; unless Node is given flags, as for a profile. */
  launch(...args) {
    const [first, ...rest] = this.cli
    return first.startsWith('--') ? [process.execPath, [...this.cli, ...args]] : [first, [...rest, ...args]]
  }

  /** Gives how long it took to be ready. */
  async up() {
    const startedAt = performance.now()
    const options = { stdio: ['ignore', 'pipe', 'inherit'], env: { HOLDPOINT_LOG_LEVEL: 'warn', ...process.env } }
    this.child = spawn(...this.launch('up', '--port', '0', '--json'), options)
    this.exited = once(this.child, 'exit')
    const [line] = await Promise.race([once(createInterface(this.child.stdout), 'line'), this.exited.then(() => [])])
    if (!line) throw new Error('The gate did not start')
    Object.assign(this, JSON.parse(line))
    return Math.round(performance.now() - startedAt)
  }

  token(role, name) {
    return execFileSync(process.execPath, [...this.cli, 'token', role, name], { encoding: 'utf8' }).trim()
  }

  connect(role, name, link, timeoutMs) {
    return this.connectWith(this.token(role, name), link, timeoutMs)
  }

  async connectWith(token, link = 'nats', timeoutMs = undefined) {
    const client = await connect({ url: link === 'nats' ? this.natsUrl : this.url, token, timeoutMs })
    this.clients.push(client)
    return client
  }

  /** The process of each part. */
  parts() {
    return { 'gate and PGlite': this.child.pid, 'nats-server': childrenOf(this.child.pid)[0] }
  }

  /** Where JetStream and PostgreSQL keep their data. */
  folders() {
    return ['jetstream', 'postgres'].map((name) => join(this.data, name))
  }

  async down(signal = 'SIGTERM') {
    await Promise.all(this.clients.splice(0).map((client) => client.close()))
    this.child?.kill(signal)
    await this.exited
  }

  async dispose() {
    await this.down()
    rmSync(this.data, { recursive: true, force: true, maxRetries: 5 })
  }
}

/** The deployed form: a process for each service, nats-server, and a real PostgreSQL with fsync on. */
export class SeparateBenchGate extends BenchGate {
  async up() {
    this.separate ??= new (await support('separate')).SeparateGate()
    Object.assign(this.separate, { postgresOptions: { fsync: true }, nodeFlags: OWN_FLAGS })
    const startedAt = performance.now()
    await this.separate.start(readFileSync(here('holdpoint.config.ts'), 'utf8'))
    this.postgresFolder ??= (await this.separate.sql('SHOW data_directory'))[0].data_directory
    Object.assign(this, { url: this.separate.url, natsUrl: this.separate.natsUrl })
    return Math.round(performance.now() - startedAt)
  }

  token(role, name) {
    return this.separate.token(role, name)
  }

  parts() {
    const { services, nats } = this.separate
    const postmaster = parseInt(readFileSync(join(this.postgresFolder, 'postmaster.pid'), 'utf8'))
    const pids = Object.entries(services).map(([name, { pid }]) => [name, pid])
    return { ...Object.fromEntries(pids), 'nats-server': nats.pid, PostgreSQL: postmaster }
  }

  folders() {
    return [join(this.separate.data, 'jetstream'), this.postgresFolder]
  }

  /** The servers stay. */
  async down() {
    await super.down()
    await this.separate?.kill()
  }

  async dispose() {
    await super.dispose()
    await this.separate?.dispose()
  }
}

export const forms = { embedded: BenchGate, separate: SeparateBenchGate }
