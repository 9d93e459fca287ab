import { Injectable } from '@nestjs/common'
import { LRUCache } from 'lru-cache'
import { Config, type OAuthSettings } from '#config'
import type { CredentialRequest } from '#rules'
import { accept, type AccessToken } from './access-token.js'
import { checkedToken, failure } from './failures.js'
import { Flights } from './flights.js'
import { GrantTokens } from './grant-tokens.js'
import { needsGrant, tokenCall } from './token-calls.js'
import { TokenEndpoint } from './token-endpoint.js'

const METADATA_TTL_MS = 3_600_000
const MAX_CLIENT_TOKENS = 10_000

/** Gets a token for one execution. */
@Injectable()
export class Connections {
  /** A discovery is shared while it runs, and forgotten if it fails. */
  private readonly endpoints = new LRUCache<OAuthSettings, TokenEndpoint>({
    ttl: METADATA_TTL_MS,
    max: 1000,
    fetchMethod: (settings) => TokenEndpoint.discover(settings, this.config.settings.credentialTimeoutMs),
  })
  private readonly clientTokens = new LRUCache<string, AccessToken>({ max: MAX_CLIENT_TOKENS })
  private readonly flights = new Flights<string>()

  constructor(
    private readonly config: Config,
    private readonly grants: GrantTokens,
  ) {}

  /** The message of a `HoldpointError` from here is recorded, encrypted, and shown to the agent. */
  async tokenFor(request: CredentialRequest): Promise<string> {
    const settings = this.config.connection(request.connection)!
    if (typeof settings === 'function') return checkedToken(await settings(request))
    // To a provider, no scopes means everything that was granted.
    if (request.scopes.length === 0 && !settings.allowUnscoped) throw failure('needs scopes, and the action has none')
    if (needsGrant(settings)) return this.grants.tokenFor(settings, request, () => this.endpoints.forceFetch(settings))
    if (!('subjectToken' in settings)) return this.clientToken(settings, request)
    // The function may answer differently for each action, so what it leads to is never reused.
    const subject = checkedToken(await settings.subjectToken!(request))
    if (request.signal.aborted) throw failure('got its subject token too late')
    return (await this.mint(settings, request, subject)).token
  }

  /** Nothing is spent to get one, so replicas need not agree, and it stays in memory. */
  private async clientToken(settings: OAuthSettings, request: CredentialRequest): Promise<string> {
    const key = JSON.stringify([request.connection, request.tenant, request.user, request.scopes])
    const kept = this.clientTokens.get(key)
    if (kept && kept.reuseUntil > Date.now()) return kept.token
    return this.flights.join(key, request.signal, async () => {
      const access = await this.mint(settings, request)
      this.clientTokens.set(key, access)
      return access.token
    })
  }

  private async mint(settings: OAuthSettings, { scopes }: CredentialRequest, subject?: string): Promise<AccessToken> {
    const endpoint = await this.endpoints.forceFetch(settings)
    const askedAt = Date.now()
    const answer = await endpoint.call(tokenCall(settings, scopes, subject), this.config.settings.credentialTimeoutMs)
    return accept(settings, scopes, answer, askedAt)
  }
}
