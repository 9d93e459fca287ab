import { ErrorCode, Events, type NatsConnection, type NatsError } from 'nats'
import { HoldpointError, messageOf, type NatsFiles } from '#protocol'
import { connectForGood } from './reconnects.js'
import { securityOptions } from './security.js'

export interface BusOptions {
  /** One URL, or several with commas between them. */
  url: string
  user: string
  password: string
  inboxPrefix?: string
  timeoutMs: number
  files?: NatsFiles
}

export interface Message {
  subject: string
  data: Uint8Array
  reply?: string
  /** Answers the sender, or acknowledges a JetStream delivery. */
  respond(text: string): void
}

function reasonOf(cause: unknown): string {
  const { code } = cause as { code?: string }
  if (code === ErrorCode.ServerOptionNotAvailable) return 'it does not offer TLS'
  const isUntrusted = /^UNABLE_TO_(GET_ISSUER|VERIFY)|SELF_SIGNED/.test(code ?? '')
  return messageOf(cause) + (isUntrusted ? '. Name its authority in HOLDPOINT_NATS_CA' : '')
}

/** One connection, which reconnects for as long as it is open. */
export class Bus {
  private readonly reconnectListeners = new Set<() => void>()
  private isUp = true

  private constructor(readonly connection: NatsConnection) {
    void this.watch()
  }

  static async connect({ url, user, password, inboxPrefix, timeoutMs, files }: BusOptions): Promise<Bus> {
    const servers = url.split(',').map((server) => server.trim())
    const security = securityOptions(servers, user, files)
    try {
      const connection = await connectForGood({
        servers,
        ...security,
        user,
        pass: password,
        inboxPrefix,
        timeout: timeoutMs,
        // While the gate restarts, the server can be back before the service that answers logins is.
        ignoreAuthErrorAbort: true,
        noAsyncTraces: true,
      })
      return new Bus(connection)
    } catch (cause) {
      const place = url.replace(/\/\/[^/,]*@/g, '//')
      if ((cause as NatsError).code === (ErrorCode.AuthorizationViolation as string)) {
        const message = `${place} refused the credentials of "${user}": they are not this gate's, or its gateway is down`
        throw new HoldpointError('unauthenticated', message, { cause })
      }
      throw new HoldpointError('unavailable', `Cannot reach ${place}: ${reasonOf(cause)}`, { cause })
    }
  }

  get isConnected(): boolean {
    return this.isUp && !this.connection.isClosed()
  }

  get serverVersion(): string {
    return this.connection.info!.version
  }

  /** At most once, and it never throws: what cannot be sent now is dropped, and whoever waits for it retries. */
  publish(subject: string, text: string): void {
    const bytes = Buffer.from(text)
    if (this.isConnected && bytes.length <= (this.connection.info?.max_payload ?? 0))
      this.connection.publish(subject, bytes)
  }

  /** Gives the function that ends the subscription. */
  subscribe(subject: string, receive: (message: Message) => void, queue?: string): () => void {
    const subscription = this.connection.subscribe(subject, {
      queue,
      callback: (error, message) => {
        if (error) return
        const respond = (text: string): void => void (message.reply && this.publish(message.reply, text))
        receive({ subject: message.subject, data: message.data, reply: message.reply, respond })
      },
    })
    return () => subscription.unsubscribe()
  }

  onReconnect(listener: () => void): () => void {
    this.reconnectListeners.add(listener)
    return () => this.reconnectListeners.delete(listener)
  }

  async close(): Promise<void> {
    await this.connection.close()
  }

  private async watch(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) this.isUp = false
      if (type !== Events.Reconnect) continue
      this.isUp = true
      for (const listener of this.reconnectListeners) listener()
    }
  }
}
