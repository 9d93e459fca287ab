import type { BucketSpec, ConsumerSpec, StreamSpec } from '#nats'
import { eventSubject, roles } from '#protocol'

const MB = 1024 * 1024

/** One consumer on one stream: how a kind of message reaches the service that handles it. */
export interface Route {
  stream: StreamSpec
  consumer: ConsumerSpec
  /** Its calls have effects that no ledger dedupes, so they are not repeated once a replica has taken them. */
  once?: boolean
}

/**
 * Calls stay in memory, since their senders retry. One that nobody takes within two seconds is dropped, so a call
 * cannot take effect long after its sender has given up.
 */
function callLane(name: string, senders: readonly string[]): StreamSpec {
  const subjects = senders.map((role) => `holdpoint.${role}.*.calls.>`)
  return { name, subjects, storage: 'memory', retention: 'interest', maxAgeMs: 2000, maxBytes: 128 * MB }
}

// The services have a lane of their own, which no flood from outside can fill.
const publicCalls = callLane('HP_CALLS', roles)
const serviceCalls = callLane('HP_COMMANDS', ['service'])

function consumerOf(name: string, filter?: string): ConsumerSpec {
  return { name, filter, deliverTo: `holdpoint.deliver.${name}` }
}

export function callRoute(operation: string): Route {
  return { stream: publicCalls, consumer: consumerOf(operation, `holdpoint.*.*.calls.${operation}.>`) }
}

export function serviceRoute(operation: string): Route {
  const consumer = consumerOf(operation, `holdpoint.service.*.calls.${operation}.>`)
  return { stream: serviceCalls, consumer, once: operation === SEND_CODE_OPERATION }
}

/** The operation under which services call the ledger of one receipt stream. */
export function ledgerOperation(stream: string): string {
  return `ledger-${stream}`
}

/** The operation under which the ledger asks the broker to tell people. */
export const DELIVER_OPERATION = 'deliver'
/** The ledger has the executor run a hosted tool. */
export const HOST_OPERATION = 'host'
/** The broker has policy judge an edited input. */
export const REVISE_OPERATION = 'revise'
/** The gateway has the broker mail a code for signing in. */
export const SEND_CODE_OPERATION = 'send-code'

/** Where one channel keeps people's answers until they have been counted. */
export function answerRoute(channel: string): Route {
  return {
    stream: {
      name: `HP_VOTES_${channel}`,
      subjects: [`holdpoint.votes.${channel}`],
      storage: 'file',
      retention: 'workqueue',
      maxBytes: 256 * MB,
    },
    consumer: { ...consumerOf(`votes-${channel}`), ack: { waitMs: 3000, maxPending: 256 } },
  }
}

/** Each agent has its own stream, since within one a sender's `Nats-Msg-Id` can swallow another's message. */
export function eventRoute(agent: string): Route {
  const subject = eventSubject({ role: 'agent', name: agent })
  return {
    stream: {
      name: `HP_EVENTS_${agent}`,
      subjects: [subject, `${subject}.*`],
      storage: 'file',
      retention: 'workqueue',
      maxBytes: 1024 * MB,
    },
    // Sent all at once, a backlog of large events would make the server cut off policy as a slow consumer.
    consumer: { ...consumerOf(`events-${agent}`), ack: { waitMs: 5000, maxPending: 256, bytesPerSecond: 4 * MB } },
  }
}

/** A stream that has a single subject. */
export interface Shelf extends StreamSpec {
  subjects: [string]
}

const LOG_PREFIX = 'HP_LOG_'
export const ALL_LOGS = 'holdpoint.log.*'

export function logStream(stream: string): Shelf {
  return {
    name: LOG_PREFIX + stream,
    subjects: [`holdpoint.log.${stream}`],
    storage: 'file',
    retention: 'limits',
    appendOnly: true,
  }
}

export function receiptStreamOf(logName: string): string {
  return logName.slice(LOG_PREFIX.length)
}

export function copyStream(stream: string): Shelf {
  return { name: `HP_COPIES_${stream}`, subjects: [`holdpoint.copies.${stream}`], storage: 'file', retention: 'limits' }
}

/** A part is a chunk's number, or `owner`. */
export function checkpointSubject(stream: string, key: string, part: number | string): string {
  return `holdpoint.checkpoints.${stream}.${key}.${part}`
}

export function checkpointStream(stream: string): Shelf {
  return {
    name: `HP_CHECKPOINTS_${stream}`,
    subjects: [checkpointSubject(stream, '*', '*')],
    storage: 'file',
    retention: 'limits',
  }
}

export function resultStream(stream: string): Shelf {
  return {
    name: `HP_RESULTS_${stream}`,
    subjects: [`holdpoint.results.${stream}`],
    storage: 'file',
    retention: 'limits',
    maxAgeMs: 7 * 24 * 3_600_000,
  }
}

export const outputStream: StreamSpec = {
  name: 'HP_OUTPUT',
  subjects: [outputSubject('*')],
  storage: 'file',
  retention: 'limits',
  maxAgeMs: 30 * 24 * 3_600_000,
  maxBytes: 4096 * MB,
  dropOldest: true,
}

export function outputSubject(runId: string): string {
  return `holdpoint.output.${runId}`
}

export const deadLetterStream: Shelf = {
  name: 'HP_DEAD_LETTERS',
  subjects: ['holdpoint.dead-letters'],
  storage: 'file',
  retention: 'limits',
  maxAgeMs: 14 * 24 * 3_600_000,
  maxBytes: 256 * MB,
  dropOldest: true,
}

export const LEASE_MS = 3000
export const leaseBucket: BucketSpec = { name: 'HP_LEASES', storage: 'memory', ttlMs: LEASE_MS }
export const claimBucket: BucketSpec = { name: 'HP_CLAIMS', storage: 'memory', ttlMs: LEASE_MS }
/** Spent sign-in tickets and counted attempts. They outlast the tickets themselves. */
export const signInBucket = { name: 'HP_SIGN_INS', storage: 'file', ttlMs: 15 * 60_000 } satisfies BucketSpec
/** Ended sessions. They outlast the longest session that can be configured. */
export const signOutBucket: BucketSpec = { name: 'HP_SIGN_OUTS', storage: 'file', ttlMs: 31 * 24 * 3_600_000 }
export const assignmentBucket: BucketSpec = { name: 'HP_ASSIGNMENTS', storage: 'file' }
export const grantBucket: BucketSpec = { name: 'HP_GRANTS', storage: 'file' }
