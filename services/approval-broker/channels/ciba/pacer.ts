import { LRUCache } from 'lru-cache'

const PUSHES_PER_WINDOW = 5
/** Auth0's minute, and a little for the time that a request takes to get there. */
const WINDOW_MS = 62_000
const LONGEST_WAIT_MS = 30 * 60_000

/** Keeps to five pushes a minute for each person. Across restarts and replicas, the provider's 429 does the same. */
export class Pacer {
  private readonly people = new LRUCache<string, { pushedAt: number[]; bookedUntil: number }>({ max: 10_000 })

  /** Gives 0 and counts a push, or else how long to wait. Those who wait get a time each, lest all wake for one place. */
  take(sub: string, now: number): number {
    const person = this.people.get(sub) ?? { pushedAt: [], bookedUntil: 0 }
    this.people.set(sub, person)
    person.pushedAt = person.pushedAt.filter((at) => at > now - WINDOW_MS)
    if (person.pushedAt.length < PUSHES_PER_WINDOW) {
      person.pushedAt.push(now)
      return 0
    }
    const next = Math.max(person.pushedAt[0]! + WINDOW_MS, person.bookedUntil + WINDOW_MS / PUSHES_PER_WINDOW)
    person.bookedUntil = Math.min(next, now + LONGEST_WAIT_MS)
    return person.bookedUntil - now
  }
}
