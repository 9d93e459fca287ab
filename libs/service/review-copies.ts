import { Injectable } from '@nestjs/common'
import { LRUCache } from 'lru-cache'
import { hashInput } from '#config'
import { Vault } from '#keys'
import { needsCopy, type ActionState, type CopyRef } from '#lifecycle'
import { HoldpointError, streamOf, type Json } from '#protocol'
import { copyStream } from '#topology'
import { Batcher } from './batcher.js'
import { Runtime } from './runtime.js'

export interface ReviewCopy {
  /** The input's JSON text. */
  json: string
  summary?: string
}

/** Reading one copy reads its whole batch, so batches are kept small. */
const MAX_BATCH_BYTES = 64 * 1024
const CACHE_BYTES = 8 * 1024 * 1024
const CACHE_MS = 30_000

/** The encrypted copies of inputs, outside the log. A batch is one JetStream message, with a sealed copy on each line. */
@Injectable()
export class ReviewCopies {
  private readonly vault: Vault
  private readonly writers = new Map<string, Batcher<string, CopyRef>>()
  private readonly batches = new LRUCache<string, string[], { stream: string; batch: number }>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (lines) => lines.reduce((sum, line) => sum + line.length, 100),
    ttl: CACHE_MS,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: { stream, batch } }) =>
      (await this.runtime.jetStream.read(copyStream(stream).name, batch))?.text.split('\n'),
  })

  constructor(private readonly runtime: Runtime) {
    this.vault = new Vault(runtime.keys.read('data.key'))
  }

  /** Resolves once the copy is on disk. */
  keep(actionId: string, { json, summary }: ReviewCopy): Promise<CopyRef> {
    const stream = streamOf(actionId)
    let writer = this.writers.get(stream)
    if (!writer) this.writers.set(stream, (writer = this.writerFor(stream)))
    return writer.add(this.vault.seal(`${actionId} copy`, `${JSON.stringify(summary ?? null)}\n${json}`))
  }

  /** The copy, hashed again, or nothing if none was kept or the action has ended. */
  async read(action: ActionState): Promise<(ReviewCopy & { input: Json }) | undefined> {
    if (!needsCopy(action)) return undefined
    const { actionId, plan } = action
    const [batch, line] = plan.copy!
    const stream = streamOf(actionId)
    const sealed = (await this.batches.fetch(`${stream} ${batch}`, { context: { stream, batch } }))?.[line]
    try {
      const [summary, json] = this.vault.open(`${actionId} copy`, sealed!).split('\n') as [string, string]
      const input = JSON.parse(json) as Json
      if (hashInput(input).hash === plan.inputHash)
        return { json, input, summary: (JSON.parse(summary) as string | null) ?? undefined }
    } catch {
      // Missing, unreadable or changed: in each case it is not what was planned.
    }
    throw new HoldpointError('input_unavailable', `The review copy of ${actionId} is missing or has been changed`, {
      actionId,
    })
  }

  private writerFor(stream: string): Batcher<string, CopyRef> {
    const [subject] = copyStream(stream).subjects
    const write = async (lines: string[]): Promise<CopyRef[]> => {
      const batch = await this.runtime.jetStream.append(subject, lines.join('\n'))
      return lines.map((_, line) => [batch, line])
    }
    return new Batcher(write, { max: MAX_BATCH_BYTES, sizeOf: (line) => line.length })
  }
}
