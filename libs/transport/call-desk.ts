import { LRUCache } from 'lru-cache'
import type { Logger } from 'pino'
import type { Bus, Message, Reply } from '#nats'
import {
  answerSubject,
  DEFAULT_TIMEOUT_MS,
  HoldpointError,
  limits,
  Packer,
  readCallSubject,
  type Sender,
} from '#protocol'
import type { Call } from './call.js'
import { unpack, unpackTrusted } from './unpack.js'
import { toWireError } from './wire-error.js'

/** Throws unless the sender may make this call; gives the data as the handler should see it. */
export type Admit = (operation: string, sender: Sender, data: unknown) => unknown

const MAX_CALLS_IN_FLIGHT = 50_000
const MAX_ANSWERS_KEPT = 10_000
const MAX_BYTES_IN_FLIGHT = 256 * 1024 * 1024

/** Turns messages into calls, and their answers back into messages. */
export class CallDesk {
  private readonly inFlight = new Set<string>()
  /** The answers to calls that are handled only once, for a repeat that was already on its way. */
  private readonly answered = new LRUCache<string, Reply>({
    maxSize: MAX_ANSWERS_KEPT,
    sizeCalculation: () => 1,
    ttl: limits.callTimeoutMs,
  })
  private bytesInFlight = 0
  private readonly packer: Packer

  constructor(
    private readonly bus: Bus,
    private readonly admit: Admit,
    private readonly log: Logger,
  ) {
    this.packer = new Packer((subject, json) => bus.publish(subject, json))
  }

  get isIdle(): boolean {
    return this.inFlight.size === 0
  }

  open({ subject, data: bytes }: Message, once = false): Call[] {
    const { sender, operation, inbox } = readCallSubject(subject)
    const isService = sender.role === 'service'
    const pack = isService ? unpackTrusted(bytes) : unpack(bytes)
    const replyTo = answerSubject(sender, inbox)
    const reply = (answer: Reply): void => {
      if (pack.isArray) this.packer.add(replyTo, JSON.stringify(answer))
      else this.bus.publish(replyTo, JSON.stringify(answer))
    }
    const refuse = (id: string | null, error: unknown): void => {
      const wireError = toWireError(error, this.log)
      if (wireError.code !== 'unavailable') reply({ id, error: wireError })
    }
    for (const { id, error } of pack.faults) refuse(id, error)

    const now = performance.now()
    const share = Math.ceil(bytes.length / pack.calls.length)
    const calls: Call[] = []
    for (const { id, data, timeoutMs = DEFAULT_TIMEOUT_MS } of pack.calls) {
      const key = `${subject} ${id}`
      const earlier = once ? this.answered.get(key) : undefined
      if (earlier) reply(earlier)
      // A retry of a call that is still being handled gets that call's answer.
      if (earlier || this.inFlight.has(key)) continue
      try {
        const admitted = isService ? data : this.admit(operation, sender, data)
        const leave = this.enter(key, share)
        if (once) reply({ id, taken: true })
        calls.push({
          id,
          operation,
          sender,
          data: admitted,
          deadline: now + timeoutMs,
          answer: (result) => {
            leave()
            if (once) this.answered.set(key, { id, data: result })
            reply({ id, data: result })
          },
          fail: (error) => (leave(), refuse(id, error)),
        })
      } catch (error) {
        refuse(id, error)
      }
    }
    return calls
  }

  private enter(key: string, bytes: number): () => void {
    if (this.inFlight.size >= MAX_CALLS_IN_FLIGHT || this.bytesInFlight >= MAX_BYTES_IN_FLIGHT) {
      throw new HoldpointError(
        'overloaded',
        'The gate has too many calls in hand. Nothing was done; try again shortly.',
      )
    }
    this.inFlight.add(key)
    this.bytesInFlight += bytes
    return () => {
      this.inFlight.delete(key)
      this.bytesInFlight -= bytes
    }
  }
}
