import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { connect, type Gate } from '#client'
import { KeyFolder, Tokens } from '#keys'
import { HoldpointError, type Role } from '#protocol'

export interface TestGateOptions {
  /** The configuration's file. Default: `holdpoint.config.ts` in the working folder. */
  config?: string | URL
  /** Added to the environment that the configuration sees. */
  env?: Record<string, string>
}

export interface TestGate {
  url: string
  natsUrl: string
  token(role: Role, name: string, options?: { tenant?: string }): string
  /** A connection over HTTP, which `stop` closes. */
  connect(role: Role, name: string, options?: { tenant?: string }): Promise<Gate>
  /** Ends the gate and removes its data. */
  stop(): Promise<void>
}

const CLI = fileURLToPath(new URL('../../services/cli/main.js', import.meta.url))
const KEPT_OUTPUT_LENGTH = 4000
/** A developer's shell may point these at a real deployment. */
const DEPLOYMENT = ['HOLDPOINT_URL', 'HOLDPOINT_TOKEN', 'NATS_URL', 'DATABASE_URL']

/** Starts a real gate, on free ports and an empty data folder. */
export async function startTestGate({ config, env }: TestGateOptions = {}): Promise<TestGate> {
  const data = mkdtempSync(join(tmpdir(), 'holdpoint-'))
  const file = typeof config === 'object' ? fileURLToPath(config.href) : config
  const inherited = Object.entries(process.env).filter(([name]) => !DEPLOYMENT.includes(name))
  const flags = ['--json', '--data', data, '--port', '0', '--nats-port', '0', ...(file ? ['--config', file] : [])]
  const child = spawn(process.execPath, [CLI, 'up', ...flags], { env: { ...Object.fromEntries(inherited), ...env } })
  const closed = new Promise((resolve) => child.once('close', resolve))
  const clients: Gate[] = []

  // The data is thrown away, so there is nothing to shut down in good order; the gate's servers end with it.
  const kill = (): void => void child.kill('SIGKILL')
  process.once('exit', kill)
  async function stop(): Promise<void> {
    await Promise.all(clients.splice(0).map((client) => client.close()))
    process.off('exit', kill)
    kill()
    await closed
    rmSync(data, { recursive: true, force: true, maxRetries: 5 })
  }

  try {
    const { url, natsUrl } = await ready(child)
    const tokens = new Tokens(new KeyFolder(join(data, 'keys')).read('tokens.key'))
    const token: TestGate['token'] = (role, name, { tenant } = {}) => tokens.issue({ role, name, tenant })
    const connectAs: TestGate['connect'] = async (...who) => {
      const client = await connect({ url, token: token(...who) })
      clients.push(client)
      return client
    }
    return { url, natsUrl, token, connect: connectAs, stop }
  } catch (error) {
    await stop()
    throw error
  }
}

function ready(child: ChildProcessWithoutNullStreams): Promise<{ url: string; natsUrl: string }> {
  let output = ''
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => (output = (output + text).slice(-KEPT_OUTPUT_LENGTH)))
  return new Promise((resolve, reject) => {
    // The configuration may print lines of its own.
    createInterface(child.stdout).on(
      'line',
      (line) => /^\{.*"natsUrl":/.test(line) && resolve(JSON.parse(line) as never),
    )
    child.once('error', reject)
    child.once('close', () =>
      reject(new HoldpointError('unavailable', `The test gate did not start: ${output.trim()}`)),
    )
  })
}
