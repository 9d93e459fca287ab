import { LRUCache } from 'lru-cache'
import * as oidc from 'openid-client'
import type { Config } from '#config'
import { clip, messageOf, wasNeverSent } from '#protocol'

export type CibaSettings = NonNullable<Config['settings']['channels']['ciba']>

export const CIBA_GRANT = 'urn:openid:params:grant-type:ciba'

/** Three requests fit into one turn. */
const TIMEOUT_SECONDS = 6
/** Less than the five minutes for which openid-client trusts the keys that it is given. */
const METADATA_TTL_MS = 240_000

/** The keys are fetched beforehand: tokens come only once, and would be lost if the keys then could not be had. */
export async function discover(settings: CibaSettings): Promise<oidc.Configuration> {
  const issuer = new URL(settings.issuer)
  const authenticate = settings.provider === 'auth0' ? oidc.ClientSecretPost : oidc.ClientSecretBasic
  // The configuration allows plain HTTP for a loopback issuer alone.
  const plain = issuer.protocol === 'http:' ? [oidc.allowInsecureRequests] : []
  const client = await oidc.discovery(issuer, settings.clientId, undefined, authenticate(settings.clientSecret), {
    timeout: TIMEOUT_SECONDS,
    execute: [oidc.enableNonRepudiationChecks, ...plain],
  })
  const { jwks_uri: keysUrl, backchannel_authentication_endpoint: endpoint } = client.serverMetadata()
  if (!endpoint) throw new Error('It offers no CIBA: its metadata has no backchannel_authentication_endpoint')
  if (!keysUrl?.startsWith('https:') && !keysUrl?.startsWith(`${issuer.origin}/`))
    throw new Error('Its metadata has no https jwks_uri')
  const response = await fetch(keysUrl, { redirect: 'error', signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000) })
  if (!response.ok) throw new Error(`Its keys cannot be read: ${keysUrl} answers ${response.status}`)
  const jwks = (await response.json()) as oidc.ExportedJWKSCache['jwks']
  oidc.setJwksCache(client, { jwks, uat: Math.floor(Date.now() / 1000) })
  return client
}

/** Shares one discovery among all turns, and forgets one that failed. */
export function sharedClient(settings: CibaSettings): () => Promise<oidc.Configuration> {
  const cache = new LRUCache<string, oidc.Configuration>({
    max: 1,
    ttl: METADATA_TTL_MS,
    fetchMethod: () => discover(settings),
  })
  return () => cache.forceFetch(settings.issuer)
}

export interface ProviderFault {
  /** OAuth's code, such as `slow_down`. */
  error?: string
  /** Absent if no answer came, or if it was a success that failed its checks. */
  status?: number
  retryAfterMs?: number
  /** The provider answered 200, with something that does not pass. */
  isInvalid: boolean
  /** The request provably never left. */
  isUnsent: boolean
  message: string
}

export function faultOf(thrown: unknown): ProviderFault {
  const { cause, code } = thrown as { cause?: { message?: string }; code?: string }
  const body = thrown instanceof oidc.ResponseBodyError ? thrown : undefined
  const challenged = thrown instanceof oidc.WWWAuthenticateChallengeError ? thrown : undefined
  const response = (body ?? challenged)?.response ?? (cause instanceof Response ? cause : undefined)
  const retryAfter = response?.headers.get('retry-after') ?? ''
  const retryAfterMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now()
  const said = body
    ? [body.error, body.error_description]
    : [messageOf(thrown), response ? `HTTP ${response.status}` : cause?.message]
  return {
    error: body?.error,
    status: response?.status,
    retryAfterMs: retryAfterMs > 0 ? retryAfterMs : undefined,
    isInvalid: thrown instanceof oidc.ClientError && !response && code !== undefined && code !== 'OAUTH_TIMEOUT',
    isUnsent: wasNeverSent(thrown),
    message: clip(said.filter(Boolean).join(': '), 300),
  }
}

export function isBadLogin({ error, status }: ProviderFault): boolean {
  return error === 'invalid_client' || status === 401
}
