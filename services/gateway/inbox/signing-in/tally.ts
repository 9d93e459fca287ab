import { Injectable } from '@nestjs/common'
import { KeyValue, type BucketSpec } from '#nats'
import { HoldpointError } from '#protocol'
import { Presenter, Runtime } from '#service'
import { signInBucket, signOutBucket } from '#topology'

/** What has been spent, tried or ended. It is in JetStream, so it holds across restarts and for every gateway. */
@Injectable()
export class Tally {
  private readonly buckets = new Map<BucketSpec, KeyValue>()

  constructor(
    private readonly runtime: Runtime,
    private readonly presenter: Presenter,
  ) {}

  /** Takes one of `most` places, and gives whether there was one. A place is free again when the bucket forgets it. */
  async take(kind: string, subject: string, most = 1): Promise<boolean> {
    const bucket = await this.open(signInBucket)
    const name = this.presenter.vault.name(kind, subject)
    for (let place = 0; place < most; place++) if (await bucket.create(`${name}.${place}`, '1')) return true
    return false
  }

  async limit(kind: string, subject: string, most: number): Promise<void> {
    if (await this.take(kind, subject, most)) return
    throw new HoldpointError('overloaded', `Too many attempts. Try again in ${signInBucket.ttlMs / 60_000} minutes.`)
  }

  async end(sessionId: string): Promise<void> {
    await (await this.open(signOutBucket)).create(sessionId, '1')
  }

  async hasEnded(sessionId: string): Promise<boolean> {
    return (await (await this.open(signOutBucket)).get(sessionId)) !== undefined
  }

  private async open(spec: BucketSpec): Promise<KeyValue> {
    if (!this.buckets.has(spec)) this.buckets.set(spec, await KeyValue.open(this.runtime.jetStream, spec))
    return this.buckets.get(spec)!
  }
}
