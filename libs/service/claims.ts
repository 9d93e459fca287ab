import { Injectable } from '@nestjs/common'
import { KeyValue } from '#nats'
import { claimBucket } from '#topology'
import { Lease } from './lease.js'
import { Runtime } from './runtime.js'

/** Keeps two replicas from doing one piece of work at the same time. */
@Injectable()
export class Claims {
  private bucket?: Promise<KeyValue>

  constructor(private readonly runtime: Runtime) {}

  /** Gives false, and does nothing, if someone else has the claim. The signal aborts if it is lost meanwhile. */
  async whileHolding(key: string, work: (signal: AbortSignal) => Promise<void>): Promise<boolean> {
    this.bucket ??= KeyValue.open(this.runtime.jetStream, claimBucket)
    const lease = await this.bucket
      .then((bucket) => Lease.take(bucket, key))
      .catch((error: unknown) => {
        // The bucket is in memory, so a restart of the server takes it away.
        this.bucket = undefined
        throw error
      })
    if (!lease) return false
    const over = new AbortController()
    const held = lease.hold(over.signal).catch((error: unknown) => over.abort(error))
    try {
      await work(over.signal)
      return true
    } finally {
      over.abort()
      await held
    }
  }
}
