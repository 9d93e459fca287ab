import { LRUCache } from 'lru-cache'
import { openBatch, sealBatch, Vault, type OpenBatch, type Owned } from '#keys'
import type { CopyRef } from '#lifecycle'
import { streamOf } from '#protocol'
import type { Shelf } from '#topology'
import { Batcher } from '../batcher.js'
import type { Runtime } from '../runtime.js'

/** Each batch costs an fsync, but reading one text reads its whole batch. */
const MAX_BATCH_BYTES = 256 * 1024
const CACHE_BYTES = 8 * 1024 * 1024
const CACHE_MS = 30_000

/** Encrypted texts that belong to actions, outside the log. A batch of them is one JetStream message. */
export class SealedShelf {
  private readonly vault: Vault
  private readonly writers = new Map<string, Batcher<Owned, CopyRef>>()
  private readonly batches = new LRUCache<string, OpenBatch, { stream: string; batch: number }>({
    maxSize: CACHE_BYTES,
    ttl: CACHE_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { options, context: { stream, batch } }) => {
      const stored = await this.runtime.jetStream.read(this.shelfOf(stream).name, batch)
      if (!stored) return undefined
      options.size = 500 + stored.bytes.length
      return openBatch(this.vault, this.purpose, stored.bytes)
    },
  })

  constructor(
    private readonly runtime: Runtime,
    private readonly shelfOf: (stream: string) => Shelf,
    private readonly purpose: string,
  ) {
    this.vault = new Vault(runtime.keys.read('data.key'))
  }

  /** Resolves once the text is on disk. */
  keep(actionId: string, text: string): Promise<CopyRef> {
    return this.writers
      .getOrInsertComputed(streamOf(actionId), (stream) => this.writerFor(stream))
      .add([actionId, text])
  }

  /** Gives nothing if it is gone, or is not what was kept for this action. */
  async read(actionId: string, [batch, place]: CopyRef): Promise<string | undefined> {
    const stream = streamOf(actionId)
    return (await this.batches.fetch(`${stream} ${batch}`, { context: { stream, batch } }))?.(actionId, place)
  }

  private writerFor(stream: string): Batcher<Owned, CopyRef> {
    const shelf = this.shelfOf(stream)
    let isThere = false
    const write = async (texts: Owned[]): Promise<CopyRef[]> => {
      if (!isThere) await this.runtime.jetStream.ensureStream(shelf)
      isThere = true
      const batch = await this.runtime.jetStream.append(shelf.subjects[0], sealBatch(this.vault, this.purpose, texts))
      return texts.map((_, place) => [batch, place])
    }
    return new Batcher(write, { max: MAX_BATCH_BYTES, sizeOf: ([actionId, text]) => actionId.length + text.length })
  }
}
