import { DEFAULT_TIMEOUT_MS, HoldpointError, limits, readClaims, type NatsFiles } from '#protocol'
import type { HoldpointConfig } from '#rules'
import { Gate } from './gate.js'
import { HttpLink } from './http-link.js'
import { Session } from './session.js'

export interface ConnectOptions {
  /** `nats://…`, `tls://…` or `http(s)://…`. Default: `HOLDPOINT_URL`. */
  url?: string
  /** Default: `HOLDPOINT_TOKEN`. */
  token?: string
  /** How long each call is retried before it fails with `unavailable`. Default 10 seconds, at most 60. */
  timeoutMs?: number
  /** For a NATS server with a private authority, or one that asks for a certificate or a credentials file. */
  nats?: NatsFiles
}

type SchemasOf<Config> = Config extends HoldpointConfig<infer Schemas> ? Schemas : unknown

/** Connects to a gate. `connect<typeof config>(…)` types each tool's input from the configuration's schemas. */
export async function connect<Config = unknown>(options: ConnectOptions = {}): Promise<Gate<SchemasOf<Config>>> {
  return new Gate(await openSession(options))
}

export async function openSession(options: ConnectOptions): Promise<Session> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = options
  const url = (options.url ?? globalThis.process?.env.HOLDPOINT_URL ?? '').trim()
  const token = (options.token ?? globalThis.process?.env.HOLDPOINT_TOKEN ?? '').trim()
  const scheme = /^(nats|tls|https?):\/\/./i.exec(url)?.[1]!.toLowerCase()
  const longestMs = limits.callTimeoutMs - limits.waitMs
  if (!scheme)
    throw new HoldpointError('usage', 'The url (or HOLDPOINT_URL) must begin with nats://, tls://, http:// or https://')
  if (/\/\/[^/]*@/.test(url))
    throw new HoldpointError('usage', 'The url must not hold a user or a password: the token is the only credential')
  if (!token) throw new HoldpointError('unauthenticated', 'Give a token, or set HOLDPOINT_TOKEN')
  if (!(timeoutMs > 0 && timeoutMs <= longestMs))
    throw new HoldpointError('usage', `timeoutMs must be from 1 to ${longestMs}`)
  readClaims(token)

  if (!scheme.startsWith('http')) {
    const { openNatsLink } = await import('./nats-link.js')
    return new Session(await openNatsLink(url, token, timeoutMs, options.nats), timeoutMs)
  }
  // As on NATS, a wrong token or address shows now, not at the first action.
  const link = new HttpLink(url, token)
  await link.send('key', {}, crypto.randomUUID(), timeoutMs)
  return new Session(link, timeoutMs)
}
