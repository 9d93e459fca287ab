import { setTimeout as sleep } from 'node:timers/promises'
import { KeyValue, type JetStream } from '#nats'
import { HoldpointError } from '#protocol'
import { leaseBucket } from '#topology'

const RENEW_MS = leaseBucket.ttlMs / 3

/** Picks which ledger tries to write a stream. Safety does not rest on it: the fence on each append does that. */
export class Lease {
  private constructor(
    private readonly bucket: KeyValue,
    private readonly stream: string,
    private revision: number,
  ) {}

  /** Gives nothing while another ledger holds it. */
  static async take(jetStream: JetStream, stream: string): Promise<Lease | undefined> {
    const bucket = await KeyValue.open(jetStream, leaseBucket)
    const revision = await bucket.create(stream, String(process.pid))
    return revision === undefined ? undefined : new Lease(bucket, stream, revision)
  }

  /** Renews it until `signal` aborts, then gives it up. Throws if it is lost first. */
  async hold(signal: AbortSignal): Promise<void> {
    while (await sleep(RENEW_MS, true, { signal }).catch(() => false)) {
      const revision = await this.bucket.update(this.stream, String(process.pid), this.revision)
      if (revision === undefined) throw new HoldpointError('unavailable', 'Its lease lapsed')
      this.revision = revision
    }
    await this.bucket.delete(this.stream, this.revision)
  }
}
