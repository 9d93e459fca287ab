import { execFileSync, spawn } from 'node:child_process'
import { randomBytes, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { connect } from 'holdpoint'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))

// The SDK does not throw when an outcome goes unrecorded, and such a round trip must not count.
process.on('warning', (warning) => {
  if (warning.code?.startsWith('HOLDPOINT_')) throw warning
})

export function request(tool, noteLength = 200) {
  const note = randomBytes(Math.ceil(noteLength * 0.75)).toString('base64')
  return { tool, input: { orderId: randomUUID(), amount: 200, note }, user: 'customer' }
}

/** `holdpoint up` on a folder of its own, with the benchmark's configuration and every default on. */
export class BenchGate {
  data = mkdtempSync(join(tmpdir(), 'holdpoint-bench-'))
  cli = [here('../../dist/services/cli/main.js'), '--data', this.data, '--config', here('holdpoint.config.ts')]
  clients = []

  /** Gives how long it took to be ready. */
  async up() {
    const startedAt = performance.now()
    const options = { stdio: ['ignore', 'pipe', 'inherit'] }
    this.child = spawn(process.execPath, [...this.cli, 'up', '--port', '0', '--json'], options)
    this.exited = once(this.child, 'exit')
    const [line] = await Promise.race([once(createInterface(this.child.stdout), 'line'), this.exited.then(() => [])])
    if (!line) throw new Error('The gate did not start')
    Object.assign(this, JSON.parse(line))
    return Math.round(performance.now() - startedAt)
  }

  async connect(role, name, link = 'nats') {
    const token = execFileSync(process.execPath, [...this.cli, 'token', role, name], { encoding: 'utf8' })
    const client = await connect({ url: link === 'nats' ? this.natsUrl : this.url, token })
    this.clients.push(client)
    return client
  }

  async down() {
    await Promise.all(this.clients.splice(0).map((client) => client.close()))
    this.child?.kill()
    await this.exited
  }

  async dispose() {
    await this.down()
    rmSync(this.data, { recursive: true, force: true })
  }
}
