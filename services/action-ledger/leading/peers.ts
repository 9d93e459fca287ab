import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import type { Bus } from '#nats'
import { answerSubject } from '#protocol'
import { onBeat } from '#service'

const SUBJECT = answerSubject({ role: 'service', name: 'action-ledger' }, 'peers')
/** A ledger also tells of each change at once, and greets each new peer. */
const ANNOUNCE_MS = 500
const FORGET_MS = 1500
/** How long a ledger that could not open a stream asks for none. Each stream that it is given waits while it fails. */
const UNFIT_MS = 30_000

interface Peer {
  id: string
  /** The streams that it would lead. */
  offers: string[]
  /** How many it leads. */
  load: number
}

/** What the live ledgers tell one another, so that each leads its share. It only ever decides who tries first. */
export class Peers {
  /** Ids sort by age, so that of two idle ledgers the one that has just started does not win. */
  readonly id = `${Date.now()} ${hostname()} ${process.pid} ${randomUUID()}`
  private load = 0
  private offers: string[] = []
  private unfitUntil = 0
  private readonly others = new Map<string, Peer & { heardAt: number }>()

  constructor(private readonly bus: Bus) {}

  join(streams: string[], until: AbortSignal): void {
    this.offers = streams
    const stopAnnouncing = onBeat(ANNOUNCE_MS, () => this.announce())
    const unsubscribe = this.bus.subscribe(SUBJECT, ({ data }) => {
      const peer = JSON.parse(Buffer.from(data).toString()) as Peer
      if (peer.id === this.id) return
      if (!this.others.has(peer.id)) this.announce()
      this.others.set(peer.id, { ...peer, heardAt: performance.now() })
    })
    this.announce()
    until.addEventListener('abort', () => {
      stopAnnouncing()
      unsubscribe()
      this.offers = []
      this.announce()
    })
  }

  /** Another ledger has a better claim to this stream, which nobody leads. */
  yields(stream: string): boolean {
    return this.wouldLead(stream).some(
      ({ id, load }) => this.isUnfit || load < this.load || (load === this.load && id < this.id),
    )
  }

  /** Handing this stream over would make the shares more even. */
  isOverShare(stream: string): boolean {
    return this.wouldLead(stream).some(({ load }) => load < this.load - 1)
  }

  count(change: 1 | -1): void {
    this.load += change
    this.announce()
  }

  noteFailure(): void {
    this.unfitUntil = performance.now() + UNFIT_MS
  }

  noteSuccess(): void {
    this.unfitUntil = 0
  }

  private get isUnfit(): boolean {
    return performance.now() < this.unfitUntil
  }

  private wouldLead(stream: string): Peer[] {
    for (const { id, heardAt } of this.others.values())
      if (performance.now() - heardAt > FORGET_MS) this.others.delete(id)
    return [...this.others.values()].filter(({ offers }) => offers.includes(stream))
  }

  private announce(): void {
    const peer: Peer = { id: this.id, offers: this.isUnfit ? [] : this.offers, load: this.load }
    this.bus.publish(SUBJECT, JSON.stringify(peer))
  }
}
