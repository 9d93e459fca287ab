import { KeyValue, type JetStream } from '#nats'
import { HoldpointError } from '#protocol'
import type { Link } from '#receipts'
import { lossBucket } from '#topology'

const FORMAT = 1
const LATEST = 'latest'
const DOUBT = 'doubt'

/** The logs may lack things that happened. */
export interface Loss {
  /** When that was found, in milliseconds. It names the loss. */
  epoch: number
  /** A ledger goes on even if its read model or its anchors show that receipts are missing. */
  isAccepted: boolean
  /** The receipt that a ledger missed when it halted. If the log turns out to hold it, nothing was lost. */
  missing?: Link & { stream: string }
  /** With `missing`, the epoch of the loss whose record this one replaced. */
  after?: number
}

/** A stream has one once its action ids may have had an earlier life: after a loss, or with pruning. */
export interface Reckoning {
  /** The last loss after which its approvals were voided. */
  epoch?: number
  /** The hash of the furthest anchored tip when a loss was accepted. The log need not hold it. */
  excused?: string
}

/** What passes between a restore, the operator and the ledgers. It is stored beside the logs, and shares their fate. */
export class Losses {
  private constructor(private readonly bucket: KeyValue) {}

  static async open(jetStream: JetStream): Promise<Losses> {
    return new Losses(await KeyValue.open(jetStream, lossBucket))
  }

  latest(): Promise<Loss | undefined> {
    return this.get(LATEST)
  }

  record(loss: Omit<Loss, 'epoch'>): Promise<void> {
    return this.put(LATEST, { epoch: Date.now(), ...loss })
  }

  reckoning(stream: string): Promise<Reckoning | undefined> {
    return this.get(`stream.${stream}`)
  }

  reckon(stream: string, reckoning: Reckoning): Promise<void> {
    return this.put(`stream.${stream}`, reckoning)
  }

  /** Until when an idempotency key that the log does not know may be one that a loss took. */
  async doubtedUntil(): Promise<number> {
    return (await this.get<{ untilMs: number }>(DOUBT))?.untilMs ?? 0
  }

  /** Only the first call for a loss counts. */
  async beginDoubt({ epoch }: Loss, untilMs: number): Promise<void> {
    if ((await this.get<{ epoch: number }>(DOUBT))?.epoch !== epoch) await this.put(DOUBT, { epoch, untilMs })
  }

  endDoubt({ epoch }: Loss): Promise<void> {
    return this.put(DOUBT, { epoch, untilMs: 0 })
  }

  private async get<Value>(key: string): Promise<Value | undefined> {
    const text = await this.bucket.get(key)
    if (text === undefined) return undefined
    const { format, ...value } = JSON.parse(text) as { format: number }
    if (format === FORMAT) return value as Value
    throw new HoldpointError('format_unsupported', `A newer release wrote to the bucket ${lossBucket.name}`)
  }

  private async put(key: string, value: object): Promise<void> {
    const text = JSON.stringify({ format: FORMAT, ...value })
    for (let written; written === undefined;) {
      const entry = await this.bucket.entry(key)
      written = await (entry ? this.bucket.update(key, text, entry.revision) : this.bucket.create(key, text))
    }
  }
}
