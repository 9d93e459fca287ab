import type { OperationName } from '#protocol'

/** In units of one small call. */
const usualPace = { perTurn: 256, underWay: 2048 }
/** Everyone's calls take several turns, and Node accepts one connection in each, so a flood must keep them short. */
const floodPace = { perTurn: 32, underWay: 512 }
const FLOOD_CALLS = 2000
const BYTES_PER_UNIT = 8192

/** What queries PostgreSQL, or reads a page of a stream, costs far more than its request shows. */
const weights: Partial<Record<string, number>> = {
  list: 128,
  listRuns: 128,
  listTokens: 128,
  export: 128,
  verify: 128,
  proof: 128,
  deadLetters: 128,
  runOutput: 64,
  getChunk: 64,
  work: 32,
  getRun: 16,
  receipts: 16,
} satisfies Partial<Record<OperationName, number>>

export function weightOf(operation: string, bytes: number): number {
  return (weights[operation] ?? 1) + Math.floor(bytes / BYTES_PER_UNIT)
}

/** Calls that came in one message, and so weigh the same. */
export interface Parcel<Item> {
  items: Item[]
  weight: number
  /** `done` must be called once for each item. */
  start(items: Item[], done: () => void): void
}

interface Line<Item> {
  parcels: Parcel<Item>[]
  waiting: number
  /** Started in this turn of the event loop. */
  started: number
  underWay: number
}

/**
 * Starts each party's calls in the order that they came, but only so many in one turn of the event loop, and only while
 * it has not too many under way. So a party's backlog waits here, and not in the socket, the ledger's queue or
 * PostgreSQL's, where other parties' calls would be behind it. A party that has no backlog never waits.
 */
export class Turns<Item> {
  private readonly lines = new Map<string, Line<Item>>()
  private isTurnDue = false

  add(party: string, parcel: Parcel<Item>): void {
    const line = this.lines.getOrInsert(party, { parcels: [], waiting: 0, started: 0, underWay: 0 })
    line.parcels.push(parcel)
    line.waiting += parcel.items.length
    this.serve(line)
  }

  private serve(line: Line<Item>): void {
    for (let parcel = line.parcels[0]; parcel; parcel = line.parcels[0]) {
      const pace = line.waiting > FLOOD_CALLS ? floodPace : usualPace
      const room = Math.min(pace.perTurn - line.started, pace.underWay - line.underWay)
      if (room <= 0) return
      const { weight } = parcel
      const items = parcel.items.splice(0, Math.ceil(room / weight))
      if (parcel.items.length === 0) line.parcels.shift()
      line.waiting -= items.length
      line.started += items.length * weight
      line.underWay += items.length * weight
      this.awaitTurn()
      parcel.start(items, () => ((line.underWay -= weight), this.awaitTurn()))
    }
  }

  private awaitTurn(): void {
    if (this.isTurnDue) return
    this.isTurnDue = true
    setImmediate(() => {
      this.isTurnDue = false
      for (const [party, line] of this.lines) {
        line.started = 0
        if (line.parcels.length === 0 && line.underWay === 0) this.lines.delete(party)
        else this.serve(line)
      }
    })
  }
}
