import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { connect } from '#holdpoint'
import { KeyFolder, Tokens } from '#keys'

export const CLI = fileURLToPath(new URL('../../dist/services/cli/main.js', import.meta.url))

/** Over a third of a short-lived gate's CPU would go on optimising code that it has nearly done with, and on growing its heap. */
export const SHORT_LIVED = [
  '--wasm-tiering-budget=2000000000',
  '--max-opt=1',
  '--min-semi-space-size=32',
  '--max-semi-space-size=32',
  '--initial-old-space-size=256',
]

/** The source of a configuration file, given the object that goes into `defineConfig`. */
export function configSource(body, prelude = '') {
  return `import { allow, ask, defineConfig, deny } from 'holdpoint'\nimport { z } from 'zod'\n${prelude}\nexport default defineConfig(${body})\n`
}

/** Refunds up to 50 run, up to 500 ask finance, and above that are denied. `more` adds or replaces top-level keys. */
export function refundConfig(more = '', prelude = '') {
  return configSource(
    `{
  agents: { bot: {}, other: {} },
  approvers: {
    dana: { email: 'dana@example.com', groups: ['finance'] },
    omar: { email: 'omar@example.com', groups: ['finance'] },
    lee: { email: 'lee@example.com', groups: ['legal'] },
  },
  tools: { 'refund.issue': { input: z.object({ orderId: z.string(), amount: z.number().positive(), note: z.string().optional() }) } },
  policy: {
    rules: [
      allow('orders.*'),
      allow('refund.issue', { when: ({ input }) => input.amount <= 50 }),
      ask('refund.issue', { when: ({ input }) => input.amount <= 500, approvers: ['finance'], reason: 'Over $50' }),
      deny('refund.issue'),
    ],
  },
  denialCooldownMs: 0,
  ...{ ${more} },
}`,
    prelude,
  )
}

export function refund(amount, more = {}) {
  return { tool: 'refund.issue', input: { orderId: 'A-1', amount }, user: 'sam', ...more }
}

/** Polls until `check` gives something truthy without throwing, and gives that. */
export async function eventually(check, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; ;) {
    try {
      const result = await check()
      if (result) return result
      throw new Error(`Still not true after ${timeoutMs} ms: ${check}`)
    } catch (error) {
      if (Date.now() > deadline) throw error
    }
    await new Promise((resolve) => setTimeout(resolve, 50))
  }
}

/** A project folder with a real `holdpoint up` in a process of its own. It keeps its ports across restarts. */
export class TestGate {
  folder = mkdtempSync(join(tmpdir(), 'holdpoint-test-'))
  data = join(this.folder, '.holdpoint')
  /** Everything that the gate's processes have printed. */
  output = ''
  url = ''
  natsUrl = ''
  env = {}
  nodeFlags = SHORT_LIVED
  process
  clients = []

  static async start(config = refundConfig(), env = {}) {
    const gate = new this()
    gate.env = env
    try {
      await gate.start(config)
    } catch (error) {
      await gate.dispose()
      throw error
    }
    return gate
  }

  configure(config) {
    writeFileSync(join(this.folder, 'holdpoint.config.ts'), config)
  }

  async start(config?) {
    if (config) this.configure(config)
    const portOf = (url) => (url ? new URL(url).port : '0')
    this.process = this.spawn(['up', '--json', '--port', portOf(this.url), '--nats-port', portOf(this.natsUrl)])
    Object.assign(this, await this.ready(this.process))
  }

  /** `kill -9`. The gate's nats-server gets it too, since left alone it would stop in good order. */
  async kill(child = this.process) {
    if (child === this.process && child?.kill('SIGSTOP'))
      spawnSync('pkill', ['-KILL', '-P', String(child.pid), 'nats-server'])
    await this.signal(child, 'SIGKILL')
  }

  async restart(config?) {
    await this.kill()
    await this.start(config)
  }

  async dispose() {
    await Promise.all(this.clients.map((client) => client.close()))
    await this.kill()
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 })
  }

  token(role, name, tenant?) {
    return new Tokens(new KeyFolder(join(this.data, 'keys')).read('tokens.key')).issue({ role, name, tenant })
  }

  async connect(role, name, { link = 'nats', tenant = undefined, timeoutMs = undefined } = {}) {
    const client = await connect({
      url: link === 'nats' ? this.natsUrl : this.url,
      token: this.token(role, name, tenant),
      timeoutMs,
    })
    this.clients.push(client)
    return client
  }

  /** A string or a Buffer is sent as it is; any other body as JSON. */
  async http(method, path, { token = undefined, body = undefined, headers = {} } = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: { ...(token && { authorization: `Bearer ${token}` }), 'content-type': 'application/json', ...headers },
      body: body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    })
    const text = await response.text()
    const isJson = /json(;|$)/.test(response.headers.get('content-type') ?? '')
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text }
  }

  /** Runs a command in the project folder. */
  async cli(args, { env = {}, input = '' } = {}) {
    const child = this.spawn(args, env)
    const printed = { stdout: '', stderr: '' }
    for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (printed[name] += text))
    child.stdin.end(input)
    const [code] = await once(child, 'close')
    return { code, ...printed }
  }

  spawn(args, env = {}) {
    const { HOLDPOINT_URL, HOLDPOINT_TOKEN, NATS_URL, DATABASE_URL, ...inherited } = process.env
    const child = spawn(process.execPath, [...this.nodeFlags, CLI, ...args], {
      cwd: this.folder,
      env: { ...inherited, ...this.env, ...env },
    })
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8')
    return child
  }

  /** The JSON line that a hosting command prints when it is ready. */
  ready(child) {
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (this.output += text))
    return new Promise((resolve, reject) => {
      createInterface(child.stdout).once('line', (line) => resolve(JSON.parse(line)))
      child.once('close', (code) => reject(new Error(`The gate exited with ${code}:\n${this.output}`)))
    })
  }

  async signal(child, signal) {
    if (!child || child.exitCode !== null || child.signalCode !== null) return
    child.kill(signal)
    await once(child, 'exit')
  }
}
