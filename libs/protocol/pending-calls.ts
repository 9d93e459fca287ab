import { errorFrom } from './errors.js'
import type { WireAnswer } from './operations.js'

interface Pending<Call> {
  call: Call
  resolve(answer: unknown): void
  reject(error: unknown): void
}

/** The calls that wait for an answer, by id. `Call` is whatever their link keeps of each. */
export class PendingCalls<Call> {
  /**
   * A slot is emptied as its call ends. A long-lived Map leaves old copies of its table behind until the next full
   * collection, and whatever those point to is promoted: here, the whole of every request and answer.
   */
  private readonly slots = new Map<string, { pending?: Pending<Call> }>()

  constructor(private readonly onEnd?: (call: Call) => void) {}

  get isEmpty(): boolean {
    return this.slots.size === 0
  }

  ids(): Iterable<string> {
    return this.slots.keys()
  }

  get(id: string): Call | undefined {
    return this.slots.get(id)?.pending!.call
  }

  /** Gives the call's answer. It is already pending when `send` runs, which may have it leave at once. */
  add(id: string, call: Call, send: () => void): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.slots.set(id, { pending: { call, resolve, reject } })
      try {
        send()
      } catch (error) {
        this.fail(id, error)
      }
    })
  }

  /** If the answer's error cannot be read, this throws and the call stays pending. */
  settle({ id, data, error }: WireAnswer): void {
    if (error) this.fail(id!, errorFrom(error))
    else this.take(id!)?.resolve(data)
  }

  fail(id: string, error: unknown): void {
    this.take(id)?.reject(error)
  }

  private take(id: string): Pending<Call> | undefined {
    const slot = this.slots.get(id)
    if (!slot) return undefined
    const pending = slot.pending!
    slot.pending = undefined
    this.slots.delete(id)
    this.onEnd?.(pending.call)
    return pending
  }
}
