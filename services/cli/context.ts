import { existsSync } from 'node:fs'
import { userInfo } from 'node:os'
import { resolve } from 'node:path'
import { InvalidArgumentError, type Command } from 'commander'
import { openSession, type Session } from '#client'
import type { Config } from '#config'
import { Tokens } from '#keys'
import { HoldpointError, type Role } from '#protocol'
import { DataFolder } from './data-folder.js'
import { print } from './output.js'

export const CONFIG_FILE = 'holdpoint.config.ts'

/** The options that every command takes, and what follows from them. */
export class Context {
  readonly folder: DataFolder
  readonly json: boolean
  readonly namedConfig?: string

  constructor(command: Command) {
    const { config, data, json } = command.optsWithGlobals<{ config?: string; data: string; json?: true }>()
    // An unset shell variable must not turn the working folder into the data folder.
    if (data === '' || config === '') throw new HoldpointError('usage', '--data and --config must not be empty')
    this.folder = new DataFolder(data)
    this.json = json ?? false
    this.namedConfig = config
  }

  /** The one that was named, or else the one in this folder. */
  get nearConfig(): string | undefined {
    const names = ['ts', 'mts', 'js', 'mjs'].map((extension) => CONFIG_FILE.replace(/ts$/, extension))
    return this.namedConfig ?? names.find(existsSync)
  }

  /** Failing those, the one that the running gate uses. */
  get configFile(): string {
    return resolve(this.nearConfig ?? this.folder.running()?.configFile ?? CONFIG_FILE)
  }

  async loadConfig(file = this.configFile): Promise<Config> {
    return (await import('#config')).loadConfig(file)
  }

  /** Prints `value` as JSON, or else its description. */
  show<Value>(value: Value, describe: (value: Value) => string): void {
    print(this.json ? JSON.stringify(value) : describe(value))
  }

  get hasToken(): boolean {
    return Boolean(process.env.HOLDPOINT_TOKEN)
  }

  /** Without `HOLDPOINT_TOKEN`, whoever can read the data folder acts in `role`, under their login name. */
  async withGate<Result>(work: (gate: Session) => Promise<Result>, role: Role = 'operator'): Promise<Result> {
    const url = this.gateUrl()
    const token = process.env.HOLDPOINT_TOKEN || this.tokens().issueLocal({ role, name: `local:${loginName()}` })
    const session = await openSession({ url, token })
    return work(session).finally(() => session.close())
  }

  gateUrl(local: 'url' | 'natsUrl' = 'url'): string {
    const remote = process.env.HOLDPOINT_URL
    if (remote && !this.hasToken)
      throw new HoldpointError('unauthenticated', 'HOLDPOINT_URL is set, so HOLDPOINT_TOKEN must be too')
    const url = remote || this.folder.running()?.[local]
    if (!url) {
      const remedy = 'Start one with `holdpoint up`, pass --data, or set HOLDPOINT_URL and HOLDPOINT_TOKEN.'
      throw new HoldpointError('unavailable', `No gate is running on ${this.folder.path}. ${remedy}`)
    }
    return url
  }

  /** A local gate's key is read from its folder, so it need not be running. */
  async publicKey(): Promise<string> {
    if (!process.env.HOLDPOINT_URL) return `${this.folder.ownKeys().read('signing.pub.pem')}\n`
    return (await this.withGate((gate) => gate.call('key', {}))).publicKey
  }

  tokens(): Tokens {
    return new Tokens(this.folder.ownKeys().read('tokens.key'))
  }
}

/** A container may run under a user id that has no name. */
function loginName(): string {
  try {
    return userInfo().username
  } catch {
    return String(process.getuid?.())
  }
}

/** A command's action, given the context and then commander's own arguments and options. */
export function run<Rest extends unknown[]>(
  action: (context: Context, ...rest: Rest) => void | Promise<void>,
): (this: Command, ...rest: unknown[]) => void | Promise<void> {
  return function (...rest) {
    return action(new Context(this), ...(rest as Rest))
  }
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`)
  }
}
