import {
  AckPolicy,
  DiscardPolicy,
  nanos,
  RetentionPolicy,
  StorageType,
  type ConsumerConfig,
  type StreamConfig,
} from 'nats'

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
  /** Every subscriber gets each message. Otherwise they share them. */
  toAll?: boolean
  /** Without it, a message is delivered once and needs no acknowledgement. */
  ack?: { waitMs: number; maxPending: number; bytesPerSecond?: number }
}

const retentions = {
  limits: RetentionPolicy.Limits,
  interest: RetentionPolicy.Interest,
  workqueue: RetentionPolicy.Workqueue,
}

export function streamConfig(spec: StreamSpec): Partial<StreamConfig> {
  return {
    name: spec.name,
    subjects: spec.subjects,
    storage: spec.storage === 'file' ? StorageType.File : StorageType.Memory,
    retention: retentions[spec.retention],
    max_age: nanos(spec.maxAgeMs ?? 0),
    max_bytes: spec.maxBytes ?? -1,
    discard: spec.dropOldest ? DiscardPolicy.Old : DiscardPolicy.New,
    deny_delete: spec.appendOnly ?? false,
    deny_purge: spec.appendOnly ?? false,
    allow_direct: spec.retention === 'limits',
  }
}

/** A consumer has as many replicas as its stream. */
export function consumerConfig({ name, filter, deliverTo, toAll, ack }: ConsumerSpec): Partial<ConsumerConfig> {
  return {
    durable_name: name,
    filter_subject: filter,
    deliver_subject: deliverTo,
    deliver_group: toAll ? undefined : name,
    ack_policy: ack ? AckPolicy.Explicit : AckPolicy.None,
    ...(ack && { ack_wait: nanos(ack.waitMs), max_ack_pending: ack.maxPending }),
    ...(ack?.bytesPerSecond && { rate_limit_bps: 8 * ack.bytesPerSecond }),
  }
}
