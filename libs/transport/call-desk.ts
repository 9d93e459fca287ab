import { LRUCache } from 'lru-cache'
import type { Logger } from 'pino'
import type { Bus, Message, Reply } from '#nats'
import {
  DEFAULT_TIMEOUT_MS,
  limits,
  operations,
  Packer,
  type OperationName,
  type Sender,
  type WireCall,
} from '#protocol'
import { countAnswer, countRefusal } from '#telemetry'
import type { Call } from './call.js'
import { originOf } from './origin.js'
import { Patience } from './patience.js'
import { overloaded, serviceQuotas, Shares } from './shares.js'
import { Turns, weightOf } from './turns.js'
import { unpack, unpackTrusted } from './unpack.js'
import { toWireError } from './wire-error.js'

/** Throws unless the sender may make this call; gives the data as the handler should see it. */
export type Admit = (operation: string, sender: Sender, data: unknown) => unknown

const MAX_ANSWERS_KEPT = 10_000
/** A long poll that has lasted this long is only waiting, and holds up no other call of its sender. */
const SETTLED_MS = 100
/** A call whose turn comes this long after its sender has stopped waiting is refused. */
const LATE_MS = 100

/** What the calls of one message have in common. */
interface Envelope {
  sender: Sender
  operation: string
  arrivedAt: number
  reply(answer: Reply): void
  leave(id: string): void
  /** For calls that are handled only once. */
  keep?(answer: Reply): void
}

/** Turns messages into calls, and their answers back into messages. */
export class CallDesk {
  /** The ids of the calls that wait for their turn or are being handled, by subject. */
  private readonly inHand = new Map<string, Set<string>>()
  /** The answers to calls that are handled only once, for a repeat that was already on its way. */
  private readonly answered = new LRUCache<string, Reply>({
    maxSize: MAX_ANSWERS_KEPT,
    sizeCalculation: () => 1,
    ttl: limits.callTimeoutMs,
  })
  private readonly publicShares = new Shares()
  private readonly serviceShares = new Shares(serviceQuotas)
  private readonly turns = new Turns<WireCall>()
  private readonly patience = new Patience()
  private readonly packer: Packer

  constructor(
    private readonly bus: Bus,
    private readonly admit: Admit,
    private readonly log: Logger,
  ) {
    this.packer = new Packer((subject, json) => bus.publish(subject, json))
  }

  get isIdle(): boolean {
    return this.inHand.size === 0
  }

  /** `handle` gets the calls now or, if their sender has a backlog, in batches as their turn comes. */
  open({ subject, data: bytes }: Message, once: boolean, handle: (calls: Call[]) => void): void {
    const arrivedAt = performance.now()
    const { sender, operation, party, replyTo } = originOf(subject)
    if (this.patience.isSpent(party, arrivedAt)) return countRefusal(operation, 'overloaded')

    const isService = sender.role === 'service'
    const shares = isService ? this.serviceShares : this.publicShares
    const pack = isService ? unpackTrusted(bytes) : unpack(bytes)
    const bytesEach = Math.ceil(bytes.length / pack.calls.length)
    const reply = (answer: Reply): void => {
      if (pack.isArray) this.packer.add(replyTo, JSON.stringify(answer))
      else this.bus.publish(replyTo, JSON.stringify(answer))
    }
    const inHand = this.inHand.get(subject) ?? new Set()
    const leave = (id: string): void => {
      if (!inHand.delete(id)) return
      shares.leave(party, bytesEach)
      if (inHand.size === 0) this.inHand.delete(subject)
    }
    const keep = once ? (answer: Reply): void => void this.answered.set(`${subject} ${answer.id}`, answer) : undefined
    const envelope = { sender, operation, arrivedAt, reply, leave, keep }
    for (const { id, error } of pack.faults) this.refuse(envelope, id, error)

    const hasRoom = shares.hasRoom(party)
    const taken: WireCall[] = []
    for (const call of pack.calls) {
      const { id } = call
      const earlier = once ? this.answered.get(`${subject} ${id}`) : undefined
      if (earlier) reply(earlier)
      // A retry of a call that is still in hand gets that call's answer, and never a refusal.
      if (earlier || inHand.has(id)) continue
      if (hasRoom) {
        shares.enter(party, bytesEach)
        inHand.add(id)
        taken.push(call)
        if (once) reply({ id, taken: true })
      } else this.refuse(envelope, id, overloaded)
    }
    if (taken.length > 0) this.inHand.set(subject, inHand)
    if (isService) return handle(taken.map((call) => this.callOf(envelope, call)))

    const wasted = 1 - taken.length / Math.max(1, pack.calls.length + pack.faults.length)
    if (wasted > 0) this.patience.spend(party, wasted * (performance.now() - arrivedAt), arrivedAt)
    if (taken.length === 0) return
    this.turns.add(party, {
      items: taken,
      weight: weightOf(operation, bytesEach),
      start: (items, done) => handle(this.start(envelope, items, done)),
    })
  }

  /** A call is checked as it starts, so a token that was revoked while it waited does not get it through. */
  private start(envelope: Envelope, items: WireCall[], done: () => void): Call[] {
    const { operation, sender, arrivedAt } = envelope
    let underWay = items.length
    const release = (): void => void (underWay > 0 && (underWay--, done()))
    const started = { ...envelope, leave: (id: string) => (envelope.leave(id), release()) }
    if (operations[operation as OperationName].waits) setTimeout(() => items.forEach(release), SETTLED_MS).unref()

    const waitedMs = performance.now() - arrivedAt
    const calls: Call[] = []
    for (const item of items) {
      try {
        if (waitedMs > (item.timeoutMs ?? DEFAULT_TIMEOUT_MS) + LATE_MS) throw overloaded
        item.data = this.admit(operation, sender, item.data)
        calls.push(this.callOf(started, item))
      } catch (error) {
        started.leave(item.id)
        this.refuse(envelope, item.id, error)
      }
    }
    return calls
  }

  private callOf(envelope: Envelope, { id, data, timeoutMs = DEFAULT_TIMEOUT_MS }: WireCall): Call {
    const { operation, sender, arrivedAt } = envelope
    return {
      id,
      operation,
      sender,
      data,
      deadline: arrivedAt + timeoutMs,
      answer: (result) => {
        envelope.leave(id)
        countAnswer(operation, arrivedAt)
        const answer = { id, data: result }
        envelope.keep?.(answer)
        envelope.reply(answer)
      },
      fail: (error) => (envelope.leave(id), this.refuse(envelope, id, error)),
    }
  }

  private refuse(envelope: Envelope, id: string | null, error: unknown): void {
    const wireError = toWireError(error, this.log)
    countRefusal(envelope.operation, wireError.code)
    if (wireError.code !== 'unavailable') envelope.reply({ id, error: wireError })
  }
}
