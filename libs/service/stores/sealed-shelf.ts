import { LRUCache } from 'lru-cache'
import { Vault } from '#keys'
import type { CopyRef } from '#lifecycle'
import { streamOf } from '#protocol'
import type { Shelf } from '#topology'
import { Batcher } from '../batcher.js'
import type { Runtime } from '../runtime.js'

/** Each batch costs an fsync, but reading one text reads its whole batch. */
const MAX_BATCH_BYTES = 256 * 1024
const CACHE_BYTES = 8 * 1024 * 1024
const CACHE_MS = 30_000

/** Encrypted texts that belong to actions, outside the log. A batch is one JetStream message, with a text on each line. */
export class SealedShelf {
  private readonly vault: Vault
  private readonly writers = new Map<string, Batcher<string, CopyRef>>()
  private readonly batches = new LRUCache<string, string[], { stream: string; batch: number }>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (lines) => lines.reduce((sum, line) => sum + line.length, 100),
    ttl: CACHE_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: { stream, batch } }) =>
      (await this.runtime.jetStream.read(this.shelfOf(stream).name, batch))?.text.split('\n'),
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
    const stream = streamOf(actionId)
    let writer = this.writers.get(stream)
    if (!writer) this.writers.set(stream, (writer = this.writerFor(stream)))
    return writer.add(this.vault.seal(`${actionId} ${this.purpose}`, text))
  }

  /** Gives nothing if it is gone, or is not what was kept for this action. */
  async read(actionId: string, [batch, line]: CopyRef): Promise<string | undefined> {
    const stream = streamOf(actionId)
    const sealed = (await this.batches.fetch(`${stream} ${batch}`, { context: { stream, batch } }))?.[line]
    try {
      return this.vault.open(`${actionId} ${this.purpose}`, sealed)
    } catch {
      return undefined
    }
  }

  private writerFor(stream: string): Batcher<string, CopyRef> {
    const shelf = this.shelfOf(stream)
    let isThere = false
    const write = async (lines: string[]): Promise<CopyRef[]> => {
      if (!isThere) await this.runtime.jetStream.ensureStream(shelf)
      isThere = true
      const batch = await this.runtime.jetStream.append(shelf.subjects[0], lines.join('\n'))
      return lines.map((_, line) => [batch, line])
    }
    return new Batcher(write, { max: MAX_BATCH_BYTES, sizeOf: (line) => line.length })
  }
}
