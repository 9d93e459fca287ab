import { StorageType, type KV } from 'nats'
import { apiErrors, attempt, unless } from './failures.js'
import type { JetStream } from './jetstream.js'

export interface BucketSpec {
  name: string
  storage: 'file' | 'memory'
  ttlMs?: number
}

/** Each write gives the key's new revision, or nothing if someone else wrote first. */
export class KeyValue {
  private constructor(
    private readonly jetStream: JetStream,
    private readonly name: string,
    private readonly bucket: KV,
  ) {}

  static async open(jetStream: JetStream, { name, storage, ttlMs }: BucketSpec): Promise<KeyValue> {
    const options = {
      storage: storage === 'file' ? StorageType.File : StorageType.Memory,
      ttl: ttlMs,
      allow_direct: false,
      replicas: jetStream.replicas,
    }
    return new KeyValue(
      jetStream,
      name,
      await jetStream.make(`open the bucket ${name}`, () => jetStream.client.views.kv(name, options)),
    )
  }

  async get(key: string): Promise<string | undefined> {
    return (await this.entry(key))?.value
  }

  async values(): Promise<string[]> {
    const prefix = `$KV.${this.name}.`
    const subjects = await this.jetStream.subjectsOf(`KV_${this.name}`, `${prefix}>`)
    const values = await Promise.all([...subjects].map((subject) => this.get(subject.slice(prefix.length))))
    return values.filter((value) => value !== undefined)
  }

  async entry(key: string): Promise<{ value: string; revision: number } | undefined> {
    const entry = await attempt(`read ${key}`, () => this.bucket.get(key))
    return entry?.operation === 'PUT' ? { value: entry.string(), revision: entry.revision } : undefined
  }

  create(key: string, value: string): Promise<number | undefined> {
    return attempt(`create ${key}`, () => this.bucket.create(key, value).catch(unless(apiErrors.wrongLastSequence)))
  }

  update(key: string, value: string, revision: number): Promise<number | undefined> {
    return attempt(`update ${key}`, () =>
      this.bucket.update(key, value, revision).catch(unless(apiErrors.wrongLastSequence)),
    )
  }

  async delete(key: string, revision: number): Promise<void> {
    await attempt(`delete ${key}`, () =>
      this.bucket.delete(key, { previousSeq: revision }).catch(unless(apiErrors.wrongLastSequence)),
    )
  }
}
