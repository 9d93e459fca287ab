import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common'
import { LedgerKey } from '#keys'
import { KeyValue } from '#nats'
import { HoldpointError } from '#protocol'
import { Database } from '#read-model'
import { Signer, TipChecker } from '#receipts'
import { Lease, LogReader, Runtime } from '#service'
import { leaseBucket, ledgerOperation, serviceRoute } from '#topology'
import { Term, type Equipment } from './term.js'

export const COMMANDS = 'commands'

const STANDBY_POLL_MS = 250
const LONGEST_PAUSE_MS = 2000

/**
 * Keeps each receipt stream led. Whatever ends a term (a failed or doubtful append, a lost lease, a read model that is
 * not where it was left), the remedy is the same: forget everything in memory and start again from the log.
 */
@Injectable()
export class Leaders implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly terms = new Map<string, Term>()
  private readonly stopping = new AbortController()
  private readonly loops: Promise<void>[] = []
  private readonly equipment: Equipment

  constructor(
    private readonly runtime: Runtime,
    database: Database,
    logReader: LogReader,
  ) {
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
    const streams = [...new Set([...configured, ...(await this.equipment.logReader.streams())])]
    await Promise.all(
      streams.map((stream) => new Promise<void>((onLed) => this.loops.push(this.keepLed(stream, onLed)))),
    )
  }

  async onApplicationShutdown(): Promise<void> {
    this.stopping.abort()
    await Promise.all(this.loops)
  }

  termFor(operation: string): Term {
    const term = this.terms.get(operation)
    if (term) return term
    throw new HoldpointError('unavailable', 'This ledger does not lead the stream')
  }

  private async keepLed(stream: string, onLed: () => void): Promise<void> {
    const { signal } = this.stopping
    const { jetStream, log, environment } = this.runtime
    for (let failures = 0; !signal.aborted;) {
      let pauseMs = STANDBY_POLL_MS
      try {
        // The lease only picks who tries. Safety rests on the fence of each append.
        const lease = await Lease.take(await KeyValue.open(jetStream, leaseBucket), stream)
        if (lease) await this.lead(stream, lease, () => ((failures = 0), onLed()))
        else onLed()
      } catch (error) {
        if (signal.aborted) return
        if (!(error instanceof HoldpointError) || error.code !== 'unavailable') return environment.halt(error)
        log.warn({ stream }, `The ledger starts again from the log: ${error.message}`)
        pauseMs = Math.min(25 * 2 ** failures++, LONGEST_PAUSE_MS)
      }
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined)
    }
  }

  private async lead(stream: string, lease: Lease, onLed: () => void): Promise<void> {
    const { bus, transport } = this.runtime
    const operation = ledgerOperation(stream)
    const term = new Term(stream, this.equipment)
    const held = lease.hold(term.signal).catch((error: unknown) => term.end(error))
    const stop = (): void => void term.retire()
    this.stopping.signal.addEventListener('abort', stop)
    const stopWatching = bus.onReconnect(() =>
      term.end(new HoldpointError('unavailable', 'The connection to NATS was lost')),
    )
    let detach: (() => void) | undefined
    try {
      this.stopping.signal.throwIfAborted()
      await term.open()
      this.terms.set(operation, term)
      detach = await transport.attach(COMMANDS, { ...serviceRoute(operation), exclusive: true })
      onLed()
      await term.ended
    } catch (error) {
      term.end(error)
    }
    detach?.()
    stopWatching()
    this.stopping.signal.removeEventListener('abort', stop)
    this.terms.delete(operation)
    await held
    throw term.signal.reason
  }
}
