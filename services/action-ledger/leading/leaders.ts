import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common'
import { LedgerKey } from '#keys'
import { HoldpointError, messageOf } from '#protocol'
import { Database } from '#read-model'
import { Signer, TipChecker } from '#receipts'
import { LogReader, Runtime, untilBeat } from '#service'
import { ledgerOperation, serviceRoute } from '#topology'
import { CATCH_UP_MS } from '../losses/loss-watch.js'
import { Peers } from './peers.js'
import { assignedStreams, provision } from './provision.js'
import { Seat } from './seat.js'
import { Term, type Equipment } from './term.js'

export const COMMANDS = 'commands'

const STANDBY_POLL_MS = 200
/** How long a ledger with a better claim to a free stream is waited for. */
const POLLS_YIELDED = 5
/** At most one stream is handed over in this time, so that the other ledger's count has caught up before the next. */
const SHARE_MS = 1000
const SHUTDOWN_MS = 3000
const LONGEST_PAUSE_MS = 2000

/**
 * Keeps each receipt stream led. Whatever ends a term (a failed or doubtful append, a lost seat, a read model that is
 * not where it was left), the remedy is the same: forget everything in memory and start again from the log.
 */
@Injectable()
export class Leaders implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly terms = new Map<string, Term>()
  private readonly loops: Promise<void>[] = []
  private readonly equipment: Omit<Equipment, 'seat'>
  private readonly peers: Peers
  private handedOverAt = -Infinity

  constructor(
    private readonly runtime: Runtime,
    database: Database,
    logReader: LogReader,
  ) {
    this.peers = new Peers(runtime.bus)
    const { keys } = runtime
    const signer = new Signer(keys.read('signing.pem'))
    const checker = new TipChecker(keys.read('signing.pub.pem'))
    this.equipment = {
      runtime,
      database,
      logReader,
      signer,
      checker,
      ledgerKey: new LedgerKey(keys.read('ledger.key')),
    }
  }

  /** Resolves once every stream is led, by this ledger or by another. */
  async onApplicationBootstrap(): Promise<void> {
    const configured = Object.values(this.runtime.config.settings.agents).map(({ stream }) => stream)
    const { jetStream, log, transport } = this.runtime
    const assigned = jetStream.isClustered ? [] : await assignedStreams(jetStream)
    const streams = [...new Set([...configured, ...assigned, ...(await this.equipment.logReader.streams())])]
    await provision(jetStream, streams).catch((error) => log.warn(messageOf(error)))
    this.peers.join(streams, transport.closing)
    await Promise.all(
      streams.map((stream) => new Promise<void>((onLed) => this.loops.push(this.keepLed(stream, onLed)))),
    )
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.race([Promise.all(this.loops), sleep(SHUTDOWN_MS, undefined, { ref: false })])
  }

  termFor(operation: string): Term {
    const term = this.terms.get(operation)
    if (term) return term
    throw new HoldpointError('unavailable', 'This ledger does not lead the stream')
  }

  private async keepLed(stream: string, onLed: () => void): Promise<void> {
    const { jetStream, log, environment, transport } = this.runtime
    const { closing: signal } = transport
    const seat = new Seat(jetStream, stream, this.peers.id)
    let [failures, doubtedSince] = [0, Infinity]
    const onOpen = (): void => {
      ;[failures, doubtedSince] = [0, Infinity]
      onLed()
    }
    while (!signal.aborted) {
      try {
        await this.standBy(stream, seat, onLed)
        await this.lead(stream, seat, onOpen)
      } catch (error) {
        if (signal.aborted) return
        const code = error instanceof HoldpointError ? error.code : undefined
        const isDoubtful = jetStream.isClustered && (code === 'log_behind' || code === 'chain_broken')
        if (isDoubtful) doubtedSince = Math.min(doubtedSince, performance.now())
        if (isDoubtful ? performance.now() - doubtedSince > CATCH_UP_MS : code !== 'unavailable')
          return environment.halt(error)
        log.warn({ stream }, `The ledger starts again from the log: ${messageOf(error)}`)
        await sleep(Math.min(25 * 2 ** failures++, LONGEST_PAUSE_MS), undefined, { signal }).catch(() => undefined)
      }
    }
  }

  /** Resolves once this ledger has the seat. */
  private async standBy(stream: string, seat: Seat, onLed: () => void): Promise<void> {
    const { closing: signal } = this.runtime.transport
    for (let yielded = 0; ; await sleep(STANDBY_POLL_MS, undefined, { signal })) {
      if (!(await seat.isFree())) {
        yielded = 0
        onLed()
      } else if (this.peers.yields(stream) && yielded < POLLS_YIELDED) yielded++
      else if (await seat.take()) return
    }
  }

  /** Resolves if the stream was handed over, and otherwise throws what ended the term. */
  private async lead(stream: string, seat: Seat, onOpen: () => void): Promise<void> {
    const { bus, jetStream, transport } = this.runtime
    const operation = ledgerOperation(stream)
    const term = new Term(stream, { ...this.equipment, seat })
    const held = seat.hold(term.signal).catch((error: unknown) => term.end(error))
    const stopWatching = bus.onReconnect(() => {
      // A single server may have come back with another log. In a cluster, this is just a move to another server.
      if (!jetStream.isClustered) term.end(new HoldpointError('unavailable', 'The connection to NATS was lost'))
    })
    const stop = (): void => void term.retire()
    transport.closing.addEventListener('abort', stop)
    this.peers.count(1)
    let detach: (() => void) | undefined
    try {
      transport.closing.throwIfAborted()
      await term.open().catch((error: unknown) => {
        this.peers.noteFailure()
        throw error
      })
      this.peers.noteSuccess()
      term.signal.throwIfAborted()
      this.terms.set(operation, term)
      detach = await this.takeCommands(stream)
      onOpen()
      await this.untilOverShare(stream, term)
      detach()
      await term.retire()
    } catch (error) {
      term.end(error)
      throw term.signal.reason
    } finally {
      detach?.()
      stopWatching()
      transport.closing.removeEventListener('abort', stop)
      this.terms.delete(operation)
      this.peers.count(-1)
      await held
      await seat.leave()
    }
  }

  /** A predecessor that has stalled is still subscribed, so every subscriber gets each command, and not a share of them. */
  private async takeCommands(stream: string): Promise<() => void> {
    const { jetStream, transport } = this.runtime
    const { stream: lane, consumer: shared } = serviceRoute(ledgerOperation(stream))
    // Release 0.1.0, which ran on single servers, leaves the shared one behind, and it would keep commands in the lane.
    if (!jetStream.isClustered) await jetStream.deleteConsumer(lane.name, shared.name)
    const consumer = { ...shared, name: `leader-${stream}`, toAll: true }
    return transport.attach(COMMANDS, { stream: lane, consumer })
  }

  /** Resolves when the stream should go to a ledger that has fewer. Throws if the term ends first. */
  private async untilOverShare(stream: string, term: Term): Promise<void> {
    for (;;) {
      await sleep(untilBeat(SHARE_MS), undefined, { signal: term.signal })
      if (!this.peers.isOverShare(stream)) continue
      // A term outlasts an outage of PostgreSQL, but none can begin in one.
      const canBegin = await term.sync().then(
        () => true,
        () => false,
      )
      if (!canBegin || performance.now() - this.handedOverAt < SHARE_MS) continue
      this.handedOverAt = performance.now()
      return
    }
  }
}
