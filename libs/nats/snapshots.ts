import { setTimeout as sleep } from 'node:timers/promises'
import { RetentionPolicy, StorageType, type JetStreamManager, type NatsConnection } from 'nats'
import type { Bus } from './bus.js'
import { apiErrors, attempt, throughElection, unless } from './failures.js'
import { download, rewriteIndex, UNPACK_TIMEOUT_MS, upload, type Described } from './stream-transfer.js'

/** A request that meets an election is never answered, so there must be time to repeat it. */
const TIMEOUT_MS = 10_000
const POLL_MS = 100
const LINE_FEED = 10

export interface StreamFacts {
  name: string
  isDurable: boolean
  isQueue: boolean
  messages: number
  lastSeq: number
  firstAt: Date
}

/** With `byMessage`, each chunk is a subject, a line feed and a message. Otherwise they are the server's own snapshot. */
export type SnapshotHead = Described & { byMessage?: true }

/** Copies of whole streams, not encrypted. Except in a queue, they keep sequence numbers, gaps and times. */
export class Snapshots {
  private constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
  ) {}

  static async on({ connection }: Bus): Promise<Snapshots> {
    return new Snapshots(connection, await connection.jetstreamManager({ checkAPI: false, timeout: TIMEOUT_MS }))
  }

  /** Every stream. A cluster's own list leaves out those that have no leader, so this goes by their names. */
  streams(): Promise<StreamFacts[]> {
    return attempt('list streams', () =>
      throughElection(async () => {
        const found: StreamFacts[] = []
        for await (const name of this.manager.streams.names()) {
          const info = await this.manager.streams.info(name).catch(unless(apiErrors.streamNotFound))
          if (!info) continue
          const { config, state } = info
          found.push({
            name,
            isDurable: config.storage === StorageType.File,
            isQueue: config.retention === RetentionPolicy.Workqueue,
            messages: state.messages,
            lastSeq: state.last_seq,
            firstAt: new Date(state.first_ts),
          })
        }
        return found
      }),
    )
  }

  async delete(name: string): Promise<void> {
    await attempt(`delete the stream ${name}`, () => this.manager.streams.delete(name))
  }

  /** Gives the head, and then the chunks. */
  async *take(name: string): AsyncGenerator<SnapshotHead | Uint8Array> {
    const parts = this.partsOf(name)
    for (let next; !(next = await attempt(`copy the stream ${name}`, () => parts.next())).done;) yield next.value
  }

  /** Creates the stream, and resolves once every replica has all of it. */
  restore(head: SnapshotHead, chunks: AsyncIterable<Uint8Array>, replicas: number): Promise<void> {
    const config = { ...head.config, num_replicas: replicas }
    return attempt(`restore the stream ${config.name}`, async () => {
      if (head.byMessage) {
        await throughElection(() => this.manager.streams.add(config))
        await this.publish(chunks)
      } else await upload(this.connection, { config, state: head.state }, chunks)
      await this.replicated(config.name, replicas)
      if (!head.byMessage && !config.deny_purge) await rewriteIndex(this.connection, config.name)
    })
  }

  private async replicated(name: string, replicas: number): Promise<void> {
    for (const until = performance.now() + UNPACK_TIMEOUT_MS; performance.now() < until; await sleep(POLL_MS)) {
      const { cluster } = await throughElection(() => this.manager.streams.info(name))
      if ((cluster?.replicas ?? []).filter(({ current, lag }) => current && !lag).length === replicas - 1) return
    }
    throw new Error('its replicas did not catch up')
  }

  /** While a server takes a snapshot of a queue, the messages that are acknowledged stay in it. So a queue is read instead. */
  private async *partsOf(name: string): AsyncGenerator<SnapshotHead | Uint8Array, void> {
    const { config, state, cluster } = await throughElection(() => this.manager.streams.info(name))
    if (cluster?.name && !cluster.leader) throw new Error('it has no leader')
    if (config.retention !== RetentionPolicy.Workqueue && state.last_seq > 0)
      return yield* download(this.connection, name)
    yield { config, state, byMessage: true }
    for (let seq = 1; seq <= state.last_seq;) {
      const query = { seq, next_by_subj: '>' } as { seq: number }
      const message = await this.manager.streams.getMessage(name, query).catch(unless(apiErrors.messageNotFound))
      if (!message) return
      yield Buffer.concat([Buffer.from(`${message.subject}\n`), message.data])
      seq = message.seq + 1
    }
  }

  private async publish(chunks: AsyncIterable<Uint8Array>): Promise<void> {
    const client = this.connection.jetstream({ timeout: TIMEOUT_MS })
    for await (const chunk of chunks) {
      const cut = chunk.indexOf(LINE_FEED)
      await client.publish(Buffer.from(chunk.subarray(0, cut)).toString(), chunk.subarray(cut + 1))
    }
  }
}
