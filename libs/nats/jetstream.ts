import {
  AckPolicy,
  DiscardPolicy,
  nanos,
  RetentionPolicy,
  StorageType,
  type ConsumerConfig,
  type JetStreamClient,
  type JetStreamManager,
  type StoredMsg,
} from 'nats'
import type { Bus } from './bus.js'
import { apiErrors, attempt, unless } from './failures.js'

export interface StreamSpec {
  name: string
  subjects: string[]
  storage: 'file' | 'memory'
  /** How long a message stays: until its limits, until it is delivered, or until it is acknowledged. */
  retention: 'limits' | 'interest' | 'workqueue'
  maxAgeMs?: number
  maxBytes?: number
  /** A full stream refuses new messages, unless it is to drop its oldest. */
  dropOldest?: boolean
  appendOnly?: boolean
}

export interface ConsumerSpec {
  name: string
  filter?: string
  deliverTo: string
  /** Without it, a message is delivered once and needs no acknowledgement. */
  ack?: { waitMs: number; maxPending: number }
}

export interface Stored {
  seq: number
  at: Date
  text: string
}

const TIMEOUT_MS = 5000
const CREATE_OR_UPDATE = ''

/** What the client library has, and leaves out of its public types. */
type DirectManager = JetStreamManager & {
  consumers: { add(stream: string, config: Partial<ConsumerConfig>, action: ''): Promise<unknown> }
  direct: { getMessage(stream: string, query: { seq: number } | { last_by_subj: string }): Promise<StoredMsg> }
}

export class JetStream {
  private constructor(
    readonly client: JetStreamClient,
    private readonly manager: DirectManager,
  ) {}

  static async on({ connection }: Bus): Promise<JetStream> {
    const manager = await connection.jetstreamManager({ checkAPI: false, timeout: TIMEOUT_MS })
    return new JetStream(connection.jetstream({ timeout: TIMEOUT_MS }), manager as DirectManager)
  }

  /** Creating a stream that exists with the same settings does nothing; with others, it fails. */
  async ensureStream(spec: StreamSpec): Promise<void> {
    const retention = {
      limits: RetentionPolicy.Limits,
      interest: RetentionPolicy.Interest,
      workqueue: RetentionPolicy.Workqueue,
    }
    const config = {
      name: spec.name,
      subjects: spec.subjects,
      storage: spec.storage === 'file' ? StorageType.File : StorageType.Memory,
      retention: retention[spec.retention],
      max_age: nanos(spec.maxAgeMs ?? 0),
      max_bytes: spec.maxBytes ?? -1,
      discard: spec.dropOldest ? DiscardPolicy.Old : DiscardPolicy.New,
      deny_delete: spec.appendOnly ?? false,
      deny_purge: spec.appendOnly ?? false,
      allow_direct: spec.retention === 'limits',
    }
    await attempt(`create the stream ${spec.name}`, () => this.manager.streams.add(config))
  }

  /** Creates it, or brings it in line. The server refuses to point one elsewhere while it has a subscriber. */
  async ensureConsumer(stream: string, { name, filter, deliverTo, ack }: ConsumerSpec): Promise<void> {
    const config = {
      durable_name: name,
      filter_subject: filter,
      deliver_subject: deliverTo,
      deliver_group: name,
      ack_policy: ack ? AckPolicy.Explicit : AckPolicy.None,
      ...(ack && { ack_wait: nanos(ack.waitMs), max_ack_pending: ack.maxPending }),
    }
    await attempt(`create the consumer ${name}`, () => this.manager.consumers.add(stream, config, CREATE_OR_UPDATE))
  }

  async deleteConsumer(stream: string, name: string): Promise<void> {
    await attempt(`delete the consumer ${name}`, () =>
      this.manager.consumers.delete(stream, name).catch(unless(apiErrors.consumerNotFound)),
    )
  }

  /** Resolves with the sequence number once the message is on disk. With `after`, only if that is still the last. */
  async append(subject: string, text: string, after?: number): Promise<number> {
    const options = after === undefined ? undefined : { expect: { lastSequence: after } }
    const { seq } = await attempt(`append to ${subject}`, () =>
      this.client.publish(subject, Buffer.from(text), options),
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

  /** Answered by the stream's leader, so it is never stale. */
  async lastSequence(stream: string): Promise<number> {
    const { state } = await attempt(`describe ${stream}`, () => this.manager.streams.info(stream))
    return state.last_seq
  }

  async streamsUnder(subject: string): Promise<string[]> {
    return attempt('list streams', async () => {
      const names: string[] = []
      for await (const name of this.manager.streams.names(subject)) names.push(name)
      return names
    })
  }

  /** The message with this sequence number or, given a subject, the first on it from there on. */
  async read(stream: string, seq: number, nextOn?: string): Promise<Stored | undefined> {
    const query = { seq, next_by_subj: nextOn } as { seq: number }
    const message = await this.message(stream, query)
    return message && { seq: message.seq, at: message.time, text: message.string() }
  }

  /** The newest message on a subject, which may have wildcards. */
  async lastOn(stream: string, subject: string): Promise<{ at: Date; bytes: Uint8Array } | undefined> {
    const message = await this.message(stream, { last_by_subj: subject })
    return message && { at: message.time, bytes: message.data }
  }

  /** The subjects that match the filter and have a message. */
  async subjectsOf(stream: string, filter: string): Promise<Set<string>> {
    const { state } = await attempt(`describe ${stream}`, () =>
      this.manager.streams.info(stream, { subjects_filter: filter }),
    )
    return new Set(Object.keys(state.subjects ?? {}))
  }

  async purgeSubjects(stream: string, filter: string): Promise<void> {
    await attempt(`purge ${stream}`, () => this.manager.streams.purge(stream, { filter }))
  }

  private message(stream: string, query: { seq: number } | { last_by_subj: string }): Promise<StoredMsg | undefined> {
    return attempt(`read from ${stream}`, () =>
      // A direct read is quicker, but a replica may not have the message yet; only the leader can say that it is gone.
      this.manager.direct
        .getMessage(stream, query)
        .catch(() => this.manager.streams.getMessage(stream, query))
        .catch(unless(apiErrors.messageNotFound)),
    )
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
