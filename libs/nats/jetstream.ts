import { isDeepStrictEqual } from 'node:util'
import type { ConsumerConfig, JetStreamClient, JetStreamManager, StoredMsg, StreamConfig, StreamInfo } from 'nats'
import { HoldpointError } from '#protocol'
import type { Bus } from './bus.js'
import { shareCancellations } from './cheap-requests.js'
import { apiErrors, attempt, throughElection, unless } from './failures.js'
import { consumerConfig, streamConfig, type ConsumerSpec, type StreamSpec } from './specs.js'

export type { ConsumerSpec, StreamSpec }

export interface Stored {
  seq: number
  at: Date
  bytes: Buffer
}

const TIMEOUT_MS = 5000
/** A request to a leader that has died is never answered, and only a new one can reach its successor. */
const CLUSTER_TIMEOUT_MS = 2000
const CREATE_OR_UPDATE = ''

/** What the client library has, and leaves out of its public types. */
type DirectManager = JetStreamManager & {
  consumers: { add(stream: string, config: Partial<ConsumerConfig>, action: ''): Promise<unknown> }
  direct: { getMessage(stream: string, query: { seq: number } | { last_by_subj: string }): Promise<StoredMsg> }
}

export class JetStream {
  /** How to make each stream and bucket that this process has asked for. */
  private readonly made = new Map<string, () => Promise<unknown>>()

  private constructor(
    readonly client: JetStreamClient,
    private readonly manager: DirectManager,
    readonly isClustered: boolean,
    private readonly connection: Bus['connection'],
  ) {}

  static async on(bus: Bus): Promise<JetStream> {
    shareCancellations()
    const { connection } = bus
    const isClustered = Boolean(connection.info!.cluster)
    const options = { checkAPI: false, timeout: isClustered ? CLUSTER_TIMEOUT_MS : TIMEOUT_MS }
    const manager = await connection.jetstreamManager(options)
    const jetStream = new JetStream(connection.jetstream(options), manager as DirectManager, isClustered, connection)
    if (!isClustered) bus.onReconnect(() => jetStream.made.forEach((make) => void make().catch(() => undefined)))
    return jetStream
  }

  /** Of every new stream and bucket. That goes for those in memory too: one with a single copy stops with its server. */
  get replicas(): number {
    return this.isClustered ? 3 : 1
  }

  /** For what a service needs at its start. A service that starts while a cluster elects its leaders waits for them. */
  provide<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    return attempt(what, this.isClustered ? () => throughElection(work) : work)
  }

  /**
   * Runs `work` now, and again whenever a single server comes back. One that was killed before it had written a stream's
   * index later spoils that stream's settings, and passes over it at each start; made again, it has all its messages.
   */
  make<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    this.made.set(what, work)
    return this.provide(what, work)
  }

  /** Creating a stream that exists with the same settings does nothing; with others, it fails. It keeps its replicas. */
  async ensureStream(spec: StreamSpec): Promise<void> {
    const wanted = streamConfig(spec)
    await this.make(`create the stream ${spec.name}`, async () => {
      // Looking needs only the stream's own leader. Creating needs the cluster's as well.
      const found = await this.manager.streams.info(spec.name).catch(unless(apiErrors.streamNotFound))
      if (!found) return void (await this.manager.streams.add({ ...wanted, num_replicas: this.replicas }))
      const keys = Object.keys(wanted) as (keyof StreamConfig)[]
      const differing = keys.filter((key) => !isDeepStrictEqual(found.config[key] ?? false, wanted[key]))
      if (differing.length > 0) throw new Error(`it exists with other settings (${differing.join(', ')})`)
    })
  }

  /** Creates it, or brings it in line. The server refuses to point one elsewhere while it has a subscriber. */
  async ensureConsumer(stream: string, spec: ConsumerSpec): Promise<void> {
    await this.provide(`create the consumer ${spec.name}`, () =>
      this.manager.consumers.add(stream, consumerConfig(spec), CREATE_OR_UPDATE),
    )
  }

  /** Whether the consumer's leader knows of a subscriber. Nothing, if there is no such consumer. */
  async isDelivering(stream: string, name: string): Promise<boolean | undefined> {
    const info = await attempt(`describe the consumer ${name}`, () =>
      this.manager.consumers.info(stream, name).catch(unless(apiErrors.consumerNotFound, apiErrors.streamNotFound)),
    )
    return info && Boolean(info.push_bound)
  }

  /** Has another server of the cluster lead the consumer. The client library has no method for this. */
  async reelect(stream: string, name: string): Promise<void> {
    await attempt(`move the consumer ${name}`, () =>
      this.connection.request(`$JS.API.CONSUMER.LEADER.STEPDOWN.${stream}.${name}`, '', {
        timeout: CLUSTER_TIMEOUT_MS,
      }),
    )
  }

  async deleteConsumer(stream: string, name: string): Promise<void> {
    await attempt(`delete the consumer ${name}`, () =>
      this.manager.consumers.delete(stream, name).catch(unless(apiErrors.consumerNotFound, apiErrors.streamNotFound)),
    )
  }

  /** Resolves with the sequence number once the message is on disk. With `after`, only if that is still the last. */
  async append(subject: string, content: string | Buffer, after?: number): Promise<number> {
    const options = after === undefined ? undefined : { expect: { lastSequence: after } }
    const { seq } = await attempt(`append to ${subject}`, () =>
      this.client.publish(subject, typeof content === 'string' ? Buffer.from(content) : content, options),
    )
    return seq
  }

  /** Gives false, and stores nothing, if the subject already has a message. */
  async appendOnce(subject: string, bytes: Uint8Array): Promise<boolean> {
    const ack = await attempt(`append to ${subject}`, () =>
      this.client
        .publish(subject, bytes, { expect: { lastSubjectSequence: 0 } })
        .catch(unless(apiErrors.wrongLastSequence)),
    )
    return ack !== undefined
  }

  /** In a cluster it can be too low for a moment: a leader may be deposed and not know it, or be new and catching up. */
  async lastSequence(stream: string): Promise<number> {
    return (await this.describe(stream)).state.last_seq
  }

  /** The time by the clock that stamps the stream's messages, which this machine's may be far from. */
  async clockOf(stream: string): Promise<number> {
    return Date.parse((await this.describe(stream)).ts!)
  }

  streamsUnder(subject: string): Promise<string[]> {
    return this.provide('list streams', () => Array.fromAsync(this.manager.streams.names(subject)))
  }

  /** The message with this sequence number or, given a subject, the first on it from there on. */
  async read(stream: string, seq: number, nextOn?: string): Promise<Stored | undefined> {
    const query = { seq, next_by_subj: nextOn } as { seq: number }
    const message = await this.message(stream, query)
    // Whoever names a message has seen it stored, so a leader that has not got that far must not say that it is gone.
    if (!message && !nextOn && this.isClustered && (await this.lastSequence(stream)) < seq)
      throw new HoldpointError('unavailable', `The leader of ${stream} does not have message ${seq} yet`)
    if (!message) return undefined
    const { buffer, byteOffset, length } = message.data
    return { seq: message.seq, at: message.time, bytes: Buffer.from(buffer, byteOffset, length) }
  }

  /** The newest message on a subject, which may have wildcards. */
  async lastOn(stream: string, subject: string): Promise<{ at: Date; bytes: Uint8Array } | undefined> {
    const message = await this.message(stream, { last_by_subj: subject })
    return message && { at: message.time, bytes: message.data }
  }

  /** The subjects that match the filter and have a message. */
  async subjectsOf(stream: string, filter: string): Promise<Set<string>> {
    return new Set(Object.keys((await this.describe(stream, filter)).state.subjects ?? {}))
  }

  async purgeSubjects(stream: string, filter: string): Promise<void> {
    await attempt(`purge ${stream}`, () => this.manager.streams.purge(stream, { filter }))
  }

  private describe(stream: string, filter?: string): Promise<StreamInfo> {
    return attempt(`describe ${stream}`, async () => {
      const info = await this.manager.streams.info(stream, { subjects_filter: filter })
      if (this.isClustered && !info.cluster?.leader) throw new Error('it has no leader')
      return info
    })
  }

  private message(stream: string, query: { seq: number } | { last_by_subj: string }): Promise<StoredMsg | undefined> {
    const fromLeader = (): Promise<StoredMsg> => this.manager.streams.getMessage(stream, query)
    // A direct read is quicker, but in a cluster it goes to any replica, also one that is behind or has stopped.
    const read = this.isClustered ? fromLeader : () => this.manager.direct.getMessage(stream, query).catch(fromLeader)
    return attempt(`read from ${stream}`, () => read().catch(unless(apiErrors.messageNotFound)))
  }

  async deleteMessage(stream: string, seq: number): Promise<void> {
    const isGone = unless(apiErrors.messageNotFound, apiErrors.sequenceNotFound, apiErrors.deleteFailed)
    await attempt(`delete from ${stream}`, () => this.manager.streams.deleteMessage(stream, seq, false).catch(isGone))
  }

  async purgeBefore(stream: string, seq: number): Promise<void> {
    // To the server, 0 and 1 mean "everything".
    if (seq > 1) await attempt(`purge ${stream}`, () => this.manager.streams.purge(stream, { seq }))
  }
}
