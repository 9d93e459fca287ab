import { type PGlite, protocol } from '@electric-sql/pglite'

const STARTUP = '\0'
const TERMINATE = 'X'
const FLUSH = 'H'
/** Parse, Bind, Describe, Execute and Close, to which a client expects no answer before its Sync or Flush. */
const DEFERRED = 'PBDEC'

interface Hooks {
  isAlone: () => boolean
  afterWork: () => Promise<void>
  onBroken: (reason: string) => never
}

/**
 * Stands in for PGlite before pglite-socket, and has just the members which that calls. All connections share one
 * backend, and pglite-socket lets them take turns message by message, so one client's Parse could be bound to another's
 * parameters. Here a client keeps its turn until its exchange is complete.
 */
export class SharedSession {
  readonly waitReady = Promise.resolve()
  private deferred: Uint8Array[] = []
  private inExchange = false

  constructor(
    private readonly db: PGlite,
    private readonly hooks: Hooks,
  ) {}

  /** While this is true, pglite-socket serves only the client that it served last. */
  isInTransaction(): boolean {
    return this.inExchange || this.db.isInTransaction()
  }

  /** After an exception pglite-socket would never serve anyone again, so the thread ends instead. */
  async runExclusive(work: () => Promise<void>): Promise<void> {
    try {
      await work()
      await this.hooks.afterWork()
    } catch (error) {
      this.hooks.onBroken((error as Error).message)
    }
  }

  async execProtocolRawStream(
    message: Uint8Array,
    { onRawData }: { onRawData: (data: Buffer) => void },
  ): Promise<void> {
    const type = String.fromCharCode(message[0]!)
    if (type === TERMINATE) return
    // A client that reconnects must not meet its predecessor's settings, locks and prepared statements.
    if (type === STARTUP && this.hooks.isAlone()) await this.db.exec('DISCARD ALL')

    this.inExchange = DEFERRED.includes(type) || type === FLUSH
    this.deferred.push(message)
    if (DEFERRED.includes(type)) return

    onRawData(await this.send(this.deferred.splice(0)))
  }

  /** pglite-socket calls this, with ROLLBACK, when the client whose turn it is has gone. */
  async exec(rollback: string): Promise<void> {
    const { query, sync } = protocol.serialize
    this.deferred = []
    this.inExchange = false
    // Sync alone would commit unfinished work, but after an error the backend ignores all that precedes it.
    await this.send([query(rollback), sync(), query(rollback)])
  }

  private async send(messages: Uint8Array[]): Promise<Buffer> {
    const chunks: Buffer[] = []
    // Each chunk is a view of memory that the backend will reuse.
    const onRawData = (chunk: Uint8Array): void => void chunks.push(Buffer.from(chunk))
    await this.db.execProtocolRawStream(Buffer.concat(messages), { syncToFs: false, onRawData })
    return Buffer.concat(chunks)
  }
}
