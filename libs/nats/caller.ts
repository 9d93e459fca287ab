import { randomBytes } from 'node:crypto'
import {
  answerSubject,
  callSubject,
  HoldpointError,
  Packer,
  PendingCalls,
  writeCall,
  type Sender,
  type WireAnswer,
} from '#protocol'
import type { Bus } from './bus.js'

const FIRST_RETRY_MS = 500
const LAST_RETRY_MS = 1000
const TICK_MS = 50

/** `taken` is no answer yet: a service has the call in hand, and a repeat could only reach another of its replicas. */
export type Reply = WireAnswer & { taken?: true }

interface PendingCall {
  id: string
  subject: string
  json: string
  deadline: number
  retryAt: number
  retryMs: number
}

const decoder = new TextDecoder()

/** Makes calls: packs those of one tick, and repeats each until it is answered or its time is up. */
export class Caller {
  private readonly inbox = randomBytes(9).toString('base64url')
  private readonly pending = new PendingCalls<PendingCall>()
  private readonly subjects: Record<string, string> = {}
  private readonly packer: Packer
  private readonly unsubscribe: () => void
  private timer?: NodeJS.Timeout
  private count = 0

  constructor(
    bus: Bus,
    private readonly sender: Sender,
  ) {
    this.packer = new Packer((subject, json) => bus.publish(subject, json))
    this.unsubscribe = bus.subscribe(answerSubject(sender, this.inbox), ({ data }) => {
      try {
        this.receive(data)
      } catch {
        // A throw would close the connection. What cannot be read is as good as lost, and its calls are repeated.
      }
    })
  }

  get isIdle(): boolean {
    return this.pending.isEmpty
  }

  /** `json` is the call's data. The same `id` is the same call, whoever carries it. */
  call(
    operation: string,
    json: string,
    timeoutMs: number,
    id = `${this.inbox}${(this.count++).toString(36)}`,
  ): Promise<unknown> {
    if (this.pending.get(id)) this.giveUp(id, 'A retry of this call has taken its place')
    const now = performance.now()
    const subject = (this.subjects[operation] ??= callSubject(this.sender, operation, this.inbox))
    const call = { id, subject, json, deadline: now + timeoutMs, retryAt: 0, retryMs: FIRST_RETRY_MS }
    this.timer ??= setInterval(() => this.tick(), TICK_MS)
    return this.pending.add(id, call, () => this.send(call, now))
  }

  close(): void {
    this.unsubscribe()
    clearInterval(this.timer)
    for (const id of this.pending.ids()) this.giveUp(id, 'The connection was closed')
  }

  private giveUp(id: string, why: string): void {
    this.pending.fail(id, new HoldpointError('unavailable', why))
  }

  private send(call: PendingCall, now: number): void {
    call.retryAt = now + call.retryMs
    call.retryMs = Math.min(call.retryMs * 2, LAST_RETRY_MS)
    this.packer.add(call.subject, writeCall(call.id, call.json, call.deadline - now))
  }

  private tick(): void {
    const now = performance.now()
    for (const id of this.pending.ids()) {
      const call = this.pending.get(id)!
      if (now >= call.deadline) this.giveUp(id, 'The gate did not answer in time')
      else if (now >= call.retryAt) this.send(call, now)
    }
    if (!this.isIdle) return
    clearInterval(this.timer)
    this.timer = undefined
  }

  private receive(data: Uint8Array): void {
    // A pack is answered with an array. Anything else is a JetStream ack that some publisher's reply subject sent here.
    if (data[0] !== 0x5b) return
    for (const reply of JSON.parse(decoder.decode(data)) as Reply[]) {
      const taken = reply.taken && this.pending.get(reply.id!)
      if (taken) taken.retryAt = Infinity
      else this.pending.settle(reply)
    }
  }
}
