import { setTimeout as sleep } from 'node:timers/promises'
import type { KeyValue } from '#nats'
import { HoldpointError } from '#protocol'
import { LEASE_MS } from '#topology'

/** A key that one process holds for as long as it lives and keeps renewing it. */
export class Lease {
  private constructor(
    private readonly bucket: KeyValue,
    private readonly key: string,
    private revision: number,
  ) {}

  /** Gives nothing while another holds it. */
  static async take(bucket: KeyValue, key: string): Promise<Lease | undefined> {
    const revision = await bucket.create(key, String(process.pid))
    return revision === undefined ? undefined : new Lease(bucket, key, revision)
  }

  /** Renews it until `signal` aborts, then gives it up. Throws if it is lost first. */
  async hold(signal: AbortSignal): Promise<void> {
    while (await sleep(LEASE_MS / 3, true, { signal }).catch(() => false)) {
      const revision = await this.bucket.update(this.key, String(process.pid), this.revision)
      if (revision === undefined) throw new HoldpointError('unavailable', 'Its lease lapsed')
      this.revision = revision
    }
    await this.bucket.delete(this.key, this.revision)
  }
}
