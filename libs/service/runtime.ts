import type { Logger } from 'pino'
import type { Config } from '#config'
import type { KeyFolder, ServiceName } from '#keys'
import type { Viewer } from '#lifecycle'
import { Bus, Caller, JetStream } from '#nats'
import {
  HoldpointError,
  natsTooOld,
  operations,
  type OperationName,
  type Principal,
  type RequestOf,
  type Sender,
} from '#protocol'
import { type OnFailure } from '#rules'
import { compiled, requestSchemas, validate } from '#schemas'
import { tracerOf } from '#telemetry'
import { framesOf, JetStreamServer, type Call } from '#transport'
import { Revocations } from './revocations.js'

/** What the process that hosts a service gives it. */
export interface Environment {
  config: Config
  keys: KeyFolder
  natsUrl: string
  /** The gateway's own address, where this process runs it. */
  gatewayUrl?: string
  log: Logger
  /** Called when the service finds that it must not go on. */
  halt: (error: unknown) => void
}

export type PublicCall<Name extends OperationName> = Call<RequestOf<Name>, Principal>

const CONNECT_TIMEOUT_MS = 5000

/** One service's place in the system: its configuration, its keys and its own connection to NATS. */
export class Runtime {
  readonly config: Config
  readonly keys: KeyFolder
  readonly log: Logger
  readonly caller: Caller
  readonly revocations: Revocations
  readonly transport: JetStreamServer

  private constructor(
    name: ServiceName,
    readonly environment: Environment,
    readonly bus: Bus,
    readonly jetStream: JetStream,
  ) {
    this.config = environment.config
    this.keys = environment.keys
    this.log = environment.log.child({ service: name })
    this.caller = new Caller(bus, { role: 'service', name })
    this.revocations = new Revocations(jetStream, this.log)
    this.transport = new JetStreamServer(bus, jetStream, (...call) => this.admit(...call), this.log, tracerOf(name))
  }

  static async connect(name: ServiceName, environment: Environment): Promise<Runtime> {
    const bus = await Runtime.login(environment, name, environment.keys.read(`nats-${name}.key`))
    return new Runtime(name, environment, bus, await JetStream.on(bus))
  }

  static async login(
    { natsUrl: url, keys }: Pick<Environment, 'natsUrl' | 'keys'>,
    user: string,
    password: string,
  ): Promise<Bus> {
    const bus = await Bus.connect({
      url,
      user,
      password,
      inboxPrefix: `_INBOX_${user}`,
      timeoutMs: CONNECT_TIMEOUT_MS,
    }).catch((cause: HoldpointError) => {
      if (cause.code !== 'unauthenticated') throw cause
      const message = `nats-server refused ${user}: its configuration was not made by this release from the keys in ${keys.path}`
      throw new HoldpointError(
        'key_mismatch',
        `${message}. Write it with \`holdpoint nats config\`, and restart the server.`,
        { cause },
      )
    })
    const tooOld = natsTooOld(bus.serverVersion, 'NATS_URL')
    if (!tooOld) return bus
    await bus.close()
    throw tooOld
  }

  readonly onFailure: OnFailure = (summary, cause) => this.log.warn({ frames: framesOf(cause) }, summary)

  /** Where people reach the inbox. */
  get publicUrl(): string | undefined {
    return this.config.settings.publicUrl ?? this.environment.gatewayUrl
  }

  viewerOf(sender: Principal): Viewer {
    return sender.role === 'approver' ? { person: this.config.people.named(sender.name), ...sender } : sender
  }

  /** The checks that every call from outside passes, whichever way it came in. */
  admit(name: string, sender: Sender, data: unknown): unknown {
    this.revocations.assertGood(sender)
    const { roles, wholeLog } = operations[name as OperationName]
    if (sender.role === 'service' || !roles.includes(sender.role)) {
      throw new HoldpointError(
        'forbidden',
        `This needs the role ${roles.join(' or ')}, and the token's role is ${sender.role}`,
      )
    }
    if (wholeLog && sender.tenant !== undefined) {
      throw new HoldpointError('forbidden', 'This covers every tenant, and the token is bound to one')
    }
    this.config.assertListed(sender as Principal)
    return validate<unknown>(compiled(requestSchemas[name as OperationName]), data)
  }

  async close(): Promise<void> {
    this.revocations.stop()
    this.caller.close()
    await this.bus.close()
  }
}
