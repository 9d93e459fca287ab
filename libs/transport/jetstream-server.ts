import { setMaxListeners } from 'node:events'
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { Server, type CustomTransportStrategy } from '@nestjs/microservices'
import type { Logger } from 'pino'
import type { Bus, JetStream, Message } from '#nats'
import { messageOf, operationNames } from '#protocol'
import type { Tracer } from '#telemetry'
import { callRoute, type Route } from '#topology'
import { CallDesk, type Admit } from './call-desk.js'
import type { Call, Delivery } from './call.js'
import { EventDesk } from './event-desk.js'
import { traceCalls } from './trace-calls.js'

const DRAIN_MS = 2000
const RESTORE_RETRY_MS = 250
const UPKEEP_MS = 15_000
const CLUSTER_UPKEEP_MS = 4000

/**
 * The NestJS transport. A handler whose `@EventPattern` names a public operation is attached to it at start; a service
 * attaches its other handlers itself. Handlers take a batch: of calls, or of deliveries on an acknowledged route.
 */
export class JetStreamServer extends Server implements CustomTransportStrategy {
  private readonly attached = new Map<Route, () => void>()
  private readonly restoring = new Set<Route>()
  private readonly events = new EventDesk()
  private readonly gathered = new Map<string, (Call | Delivery)[]>()
  private readonly desk: CallDesk
  private readonly upkeep: NodeJS.Timeout
  private readonly closer = new AbortController()
  /** Aborts as it begins to close, which is before Nest calls any shutdown hook. */
  readonly closing: AbortSignal = this.closer.signal

  constructor(
    private readonly bus: Bus,
    private readonly jetStream: JetStream,
    admit: Admit,
    private readonly log: Logger,
    private readonly tracer?: Tracer,
  ) {
    super()
    setMaxListeners(0, this.closing)
    this.desk = new CallDesk(bus, admit, log)
    // A restart of a single server drops memory streams and their consumers, without an error.
    if (!jetStream.isClustered)
      bus.onReconnect(() => [...this.attached.keys()].forEach((route) => void this.restore(route)))
    const inspectAll = (): void => this.attached.forEach((_, route) => void this.inspect(route).catch(() => undefined))
    this.upkeep = setInterval(inspectAll, jetStream.isClustered ? CLUSTER_UPKEEP_MS : UPKEEP_MS).unref()
  }

  listen(done: (error?: unknown) => void): void {
    const served = operationNames.filter((operation) => this.messageHandlers.has(operation))
    Promise.all(served.map((operation) => this.attach(operation, callRoute(operation)))).then(() => done(), done)
  }

  /** Gives the function that detaches the handler again. */
  async attach(pattern: string, route: Route): Promise<() => void> {
    const unsubscribe = this.bus.subscribe(
      route.consumer.deliverTo,
      (message) => this.dispatch(pattern, route, message),
      route.consumer.toAll ? undefined : route.consumer.name,
    )
    const detach = (): void => {
      this.attached.delete(route)
      unsubscribe()
    }
    this.attached.set(route, detach)
    try {
      await this.provision(route)
    } catch (error) {
      detach()
      throw error
    }
    return detach
  }

  /** Takes no more calls, and gives those in hand a moment to be answered. */
  async close(): Promise<void> {
    this.closer.abort()
    clearInterval(this.upkeep)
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

  private async provision({ stream, consumer }: Route): Promise<void> {
    await this.jetStream.ensureStream(stream)
    await this.jetStream.ensureConsumer(stream.name, consumer)
  }

  /**
   * Someone may have deleted the consumer. And in a cluster, one that changes its leader as a subscriber moves between
   * servers can miss that it has a subscriber, and then delivers nothing until it has another leader.
   */
  private async inspect(route: Route): Promise<void> {
    const { stream, consumer } = route
    const isDelivering = await this.jetStream.isDelivering(stream.name, consumer.name)
    if (!this.attached.has(route)) return
    if (isDelivering === undefined) return this.restore(route)
    if (isDelivering || !this.jetStream.isClustered) return
    this.log.warn(`The consumer ${consumer.name} has missed its subscribers, and is given another leader`)
    await this.jetStream.reelect(stream.name, consumer.name)
  }

  private async restore(route: Route): Promise<void> {
    if (this.restoring.has(route)) return
    this.restoring.add(route)
    while (this.attached.has(route) && this.bus.isConnected) {
      try {
        await this.provision(route)
        break
      } catch (error) {
        this.log.warn(messageOf(error))
        await sleep(RESTORE_RETRY_MS)
      }
    }
    this.restoring.delete(route)
  }

  /** Nest spends more on calling a handler than most calls cost, so messages that were read together share one. */
  private gather(pattern: string, items: (Call | Delivery)[]): void {
    const batch = this.gathered.get(pattern)
    if (batch) return void batch.push(...items)
    if (items.length === 0) return
    this.gathered.set(pattern, items)
    queueMicrotask(() => {
      this.gathered.delete(pattern)
      void this.messageHandlers.get(pattern)!(items)
    })
  }

  private dispatch(pattern: string, route: Route, message: Message): void {
    const { subject } = message
    const handleCalls = (calls: Call[]): void => {
      if (this.tracer) traceCalls(this.tracer, calls)
      this.gather(pattern, calls)
    }
    try {
      if (route.consumer.ack) this.gather(pattern, this.events.open(message))
      else this.desk.open(message, route.once ?? false, handleCalls)
    } catch (error) {
      // The client library closes the whole connection when a subscriber throws.
      this.log.error({ subject, error: (error as Error).name }, 'A message could not be read')
    }
  }
}
