import { HoldpointError, messageOf } from '#protocol'
import { isMissingTable, writeRows, type Position, type Row } from '#read-model'
import type { TermContext } from '../leading/term.js'
import { idOf, weightOf, type Entry } from './entry.js'

/** Waiting lets a quick action be written once, and not at each of its steps. Under load, that is worth a longer wait. */
const LINGER_MS = { idle: 100, busy: 1000 }
const BUSY_ROWS = 100
const FLUSH_BYTES = 4 * 1024 * 1024
/** Past this, the writer waits for the read model. */
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024
const RETRY_MS = 500

export function signPosition({ ledgerKey, stream }: TermContext, position: Position): Position & { mac: string } {
  const { commit, seq, hash } = position
  return { commit, seq, hash, mac: ledgerKey.signRow(`position ${stream} ${commit} ${seq} ${hash}`) }
}

/** Writes committed actions to the read model, in batches, off the commit path. It holds them until they are there. */
export class Projector {
  /** The end of the log. */
  tip: Position
  /** Hears of entries just as they stop being `unwritten`. */
  onWritten?: (entries: Map<string, Entry>) => void
  /** Where the read model is. */
  private written: Position
  private backlog = new Map<string, Entry>()
  private backlogBytes = 0
  private flushing?: { entries: Map<string, Entry>; to: Position }
  private lingerMs = LINGER_MS.idle
  private timer?: NodeJS.Timeout
  private waiting: { commit: number; resolve(): void; reject(reason: unknown): void }[] = []
  /** For each read in flight, the tips that the read model has had since it began. */
  private readonly reads = new Set<Set<string>>()

  constructor(
    private readonly context: TermContext,
    start: Position,
  ) {
    this.tip = this.written = start
    context.signal.addEventListener('abort', () => {
      clearTimeout(this.timer)
      this.turnAway(context.signal.reason)
    })
  }

  get isBehind(): boolean {
    return this.backlogBytes > MAX_BACKLOG_BYTES
  }

  unwritten(actionId: string): Entry | undefined {
    return this.backlog.get(actionId) ?? this.flushing?.entries.get(actionId)
  }

  add(entries: Map<string, Entry>, tip: Position): void {
    for (const [id, entry] of entries) {
      const { size } = this.backlog
      if (this.backlog.set(id, entry).size > size) this.backlogBytes += weightOf(entry)
    }
    this.tip = tip
    this.schedule()
  }

  /** Resolves once the read model has all that is committed now. Rejects while PostgreSQL is down, so that nobody piles up. */
  async sync(): Promise<void> {
    this.context.signal.throwIfAborted()
    if (this.written === this.tip) return
    await new Promise<void>((resolve, reject) => {
      this.waiting.push({ commit: this.tip.commit, resolve, reject })
      this.schedule()
    })
  }

  /** Runs a read, and ends the term if the database that answered is not the one that this projector has been writing. */
  async checked<Result extends { hash?: string }>(read: () => Promise<Result>): Promise<Result> {
    const tips = new Set([this.written.hash, this.flushing?.to.hash ?? this.written.hash])
    this.reads.add(tips)
    try {
      const result = await read()
      if (result.hash === undefined || !tips.has(result.hash)) this.outOfStep()
      this.context.signal.throwIfAborted()
      return result
    } catch (error) {
      if (isMissingTable(error)) this.outOfStep()
      throw error
    } finally {
      this.reads.delete(tips)
    }
  }

  private turnAway(reason: unknown): void {
    for (const waiter of this.waiting.splice(0)) waiter.reject(reason)
  }

  private outOfStep(): void {
    this.context.end(new HoldpointError('unavailable', 'The read model is not where this ledger left it'))
  }

  private schedule(): void {
    if (this.flushing || this.written === this.tip || this.context.signal.aborted) return
    if (this.waiting.length > 0 || this.backlogBytes > FLUSH_BYTES) this.flush().catch(this.context.end)
    else this.timer ??= setTimeout(() => void this.flush().catch(this.context.end), this.lingerMs)
  }

  private async flush(): Promise<void> {
    clearTimeout(this.timer)
    this.timer = undefined
    const { backlog: entries, tip: to } = this
    this.flushing = { entries, to }
    this.lingerMs = entries.size < BUSY_ROWS ? LINGER_MS.idle : LINGER_MS.busy
    this.backlog = new Map()
    this.backlogBytes = 0
    for (const tips of this.reads) tips.add(to.hash)

    if (!(await this.write(entries, to))) return this.outOfStep()
    this.written = to
    this.onWritten?.(entries)
    this.flushing = undefined
    for (const waiter of this.waiting) if (waiter.commit <= to.commit) waiter.resolve()
    this.waiting = this.waiting.filter(({ commit }) => commit > to.commit)
    this.schedule()
  }

  /** Keeps trying while PostgreSQL is down. Meanwhile the ledger goes on with the actions that it has in memory. */
  private async write(entries: Map<string, Entry>, to: Position): Promise<boolean> {
    const { context } = this
    const rowOf = (entry: Entry): Row => {
      const state = JSON.stringify(entry)
      return { id: idOf(entry), action: entry.action, state, mac: context.ledgerKey.signRow(state) }
    }
    const move = { stream: context.stream, from: this.written, to: signPosition(context, to) }
    for (let failures = 0; !context.signal.aborted; failures++) {
      try {
        return await writeRows(context.database, move, [...entries.values()], rowOf)
      } catch (error) {
        if (isMissingTable(error)) break
        this.turnAway(error)
        if (failures % 60 === 0)
          context.runtime.log.warn({ stream: context.stream }, `The read model is waiting: ${messageOf(error)}`)
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
      }
    }
    return false
  }
}
