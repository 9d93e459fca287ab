import type { RequestId } from '@modelcontextprotocol/sdk/types.js'
import { LRUCache } from 'lru-cache'
import type { Answer } from './decide.js'
import { withNote, type Reply } from './replies.js'

/** A client that times out cancels its request, as one that has lost interest does. Only a retry tells them apart. */
const CANCEL_GRACE_MS = 5000
const SHARED = 'This is the result of an identical call made just before. The tool was not run a second time.'

export interface Flight {
  /** The requests that want its result, each with whether it is a repeat. */
  waiters: Map<RequestId, boolean>
  abandoned: AbortController
  timer?: NodeJS.Timeout
  landed?: Promise<void>
}

/** One client's calls in progress. A retry joins the call that it repeats, or collects the result that it missed. */
export class Flights {
  private readonly flying = new Map<string, Flight>()
  private readonly missed = new LRUCache<string, Reply>({ max: 100 })

  constructor(
    private readonly deliver: (id: RequestId, reply: Reply) => Promise<boolean>,
    private readonly keepMs: number,
  ) {}

  /** `start` must not reject. */
  join(key: string, id: RequestId, start: (flight: Flight) => Promise<Answer>): void {
    const current = this.flying.get(key)
    if (current) {
      clearTimeout(current.timer)
      return void current.waiters.set(id, true)
    }
    const missed = this.missed.get(key)
    this.missed.delete(key)
    if (missed) return void this.deliver(id, withNote(missed, SHARED))

    const flight: Flight = { waiters: new Map([[id, false]]), abandoned: new AbortController() }
    this.flying.set(key, flight)
    flight.landed = start(flight).then(async ({ reply, hasStarted }) => {
      this.flying.delete(key)
      clearTimeout(flight.timer)
      const sent = [...flight.waiters].map(([id, isRepeat]) =>
        this.deliver(id, isRepeat && hasStarted ? withNote(reply, SHARED) : reply),
      )
      const isHeard = (await Promise.all(sent)).includes(true)
      if (hasStarted && !isHeard && this.keepMs > 0) this.missed.set(key, reply, { ttl: this.keepMs })
    })
  }

  /** Gives whether the request was one of these. */
  leave(id: RequestId): boolean {
    const flight = [...this.flying.values()].find(({ waiters }) => waiters.delete(id))
    if (flight?.waiters.size === 0) flight.timer = setTimeout(() => flight.abandoned.abort(), CANCEL_GRACE_MS)
    return flight !== undefined
  }

  /** For when the client has gone: what is running gets the same grace, so that its outcome can be recorded. */
  drain(then: () => void): void {
    const flights = [...this.flying.values()]
    for (const { waiters } of flights) for (const id of [...waiters.keys()]) this.leave(id)
    if (flights.length === 0) then()
    else void Promise.all(flights.map(({ landed }) => landed!)).then(then)
  }
}
