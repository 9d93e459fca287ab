import { randomUUID } from 'node:crypto'
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { Server, type CustomTransportStrategy } from '@nestjs/microservices'
import type { Logger } from 'pino'
import type { Bus, JetStream, Message } from '#nats'
import { messageOf, operationNames } from '#protocol'
import { callRoute, type Route } from '#topology'
import { CallDesk, type Admit } from './call-desk.js'
import type { Delivery } from './call.js'

const DRAIN_MS = 2000
const RESTORE_RETRY_MS = 250

/**
 * The NestJS transport. A handler whose `@EventPattern` names a public operation is attached to it at start; a service
 * attaches its other handlers itself. Handlers take a batch: of calls, or of deliveries on an acknowledged route.
 */
export class JetStreamServer extends Server implements CustomTransportStrategy {
  private readonly attached = new Map<Route, () => void>()
  private readonly desk: CallDesk

  constructor(
    private readonly bus: Bus,
    private readonly jetStream: JetStream,
    admit: Admit,
    private readonly log: Logger,
  ) {
    super()
    this.desk = new CallDesk(bus, admit, log)
    // A restart of the server drops memory streams and their consumers, without an error.
    bus.onReconnect(() => [...this.attached.keys()].forEach((route) => void this.restore(route)))
  }

  listen(done: (error?: unknown) => void): void {
    const served = operationNames.filter((operation) => this.messageHandlers.has(operation))
    Promise.all(served.map((operation) => this.attach(operation, callRoute(operation)))).then(() => done(), done)
  }

  /** Gives the function that detaches the handler again. */
  async attach(pattern: string, wanted: Route): Promise<() => void> {
    const deliverTo = wanted.consumer.deliverTo + (wanted.exclusive ? `.${randomUUID()}` : '')
    const route = { ...wanted, consumer: { ...wanted.consumer, deliverTo } }
    const unsubscribe = this.bus.subscribe(
      deliverTo,
      (message) => this.dispatch(pattern, route, message),
      route.consumer.name,
    )
    const detach = (): void => {
      this.attached.delete(route)
      unsubscribe()
    }
    this.attached.set(route, detach)
    try {
      await this.provision(route, route.exclusive)
    } catch (error) {
      detach()
      throw error
    }
    return detach
  }

  /** Takes no more calls, and gives those in hand a moment to be answered. */
  async close(): Promise<void> {
    for (const detach of [...this.attached.values()]) detach()
    const until = performance.now() + DRAIN_MS
    while (!this.desk.isIdle && performance.now() < until) await sleep(10)
    await nextTurn()
  }

  on(): never {
    throw new Error('The JetStream transport has no status events')
  }

  unwrap<Unwrapped>(): Unwrapped {
    return this.bus as Unwrapped
  }

  private async provision({ stream, consumer }: Route, takeOver = false): Promise<void> {
    await this.jetStream.ensureStream(stream)
    if (takeOver) await this.jetStream.deleteConsumer(stream.name, consumer.name)
    await this.jetStream.ensureConsumer(stream.name, consumer)
  }

  private async restore(route: Route): Promise<void> {
    while (this.attached.has(route) && this.bus.isConnected) {
      try {
        return await this.provision(route)
      } catch (error) {
        this.log.warn(messageOf(error))
        await sleep(RESTORE_RETRY_MS)
      }
    }
  }

  private dispatch(pattern: string, route: Route, message: Message): void {
    const { subject, data } = message
    try {
      const batch = route.consumer.ack
        ? [{ subject, data, ack: () => message.respond('+ACK') } satisfies Delivery]
        : this.desk.open(message)
      if (batch.length > 0) void this.messageHandlers.get(pattern)!(batch)
    } catch (error) {
      // The client library closes the whole connection when a subscriber throws.
      this.log.error({ subject, error: (error as Error).name }, 'A message could not be read')
    }
  }
}
