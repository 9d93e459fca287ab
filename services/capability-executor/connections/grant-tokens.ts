import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnModuleDestroy } from '@nestjs/common'
import type { TokenEndpointResponse } from 'openid-client'
import { Config, type OAuthSettings } from '#config'
import { isTransient } from '#protocol'
import type { CredentialRequest } from '#rules'
import { Claims, Presenter, Runtime } from '#service'
import { accept, type AccessToken } from './access-token.js'
import { failure } from './failures.js'
import { Flights } from './flights.js'
import { GrantStore, type Grant } from './grant-store.js'
import { refreshCall, refreshesFirst, tokenCall } from './token-calls.js'
import type { TokenCall, TokenEndpoint } from './token-endpoint.js'

/** A refresh is heard out for longer than its caller waits, since its answer holds the only good refresh token. */
const REFRESH_GRACE_MS = 30_000
const STORE_GRACE_MS = 10_000
const STORE_FOR_MS = 3_600_000
const POLL_MS = 50
const RETRY_MS = 500
const MAX_ACCESS_TOKENS = 16

interface Need {
  key: string
  /** Where the access token is kept within the grant. */
  slot: string
  settings: OAuthSettings
  scopes: string[]
}

/** Turns a user's stored grant into access tokens, one request at a time across all replicas. */
@Injectable()
export class GrantTokens implements OnModuleDestroy {
  private readonly flights = new Flights<string>()
  private isStopping = false

  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly claims: Claims,
    private readonly presenter: Presenter,
    private readonly store: GrantStore,
  ) {}

  /** To exit in the middle of a refresh would cost the grant. */
  async onModuleDestroy(): Promise<void> {
    this.isStopping = true
    await this.flights.landed()
  }

  async tokenFor(
    settings: OAuthSettings,
    request: CredentialRequest,
    discover: () => Promise<TokenEndpoint>,
  ): Promise<string> {
    const { scopes, signal } = request
    const slot = this.presenter.vault.name('access-token', settings, scopes)
    const need = { key: this.store.keyOf(request), slot, settings, scopes }
    // Every execution reads the grant for itself, so a removal stops the very next one.
    const grant = await this.grantFor(need)
    return (
      reusable(grant, need) ??
      this.flights.join(`${grant.id} ${slot}`, signal, async (isWanted) =>
        this.obtain(need, await discover(), isWanted),
      )
    )
  }

  private async grantFor({ key, settings }: Need): Promise<Grant> {
    const grant = await this.store.read(key)
    if (!grant) throw failure('has no grant for this user')
    if (grant.issuer !== settings.issuer) throw failure("has changed its issuer since this user's grant was put in")
    return grant
  }

  private async obtain(need: Need, endpoint: TokenEndpoint, isWanted: () => boolean): Promise<string> {
    for (; isWanted(); await sleep(POLL_MS)) {
      let token: string | undefined
      await this.claims.whileHolding(need.key, async () => {
        const grant = await this.grantFor(need)
        token = reusable(grant, need) ?? (await this.mint(need, grant, endpoint))
      })
      token ??= reusable(await this.grantFor(need), need)
      if (token !== undefined) return token
    }
    throw failure("ran out of time before its turn with this user's grant")
  }

  /** Gives nothing if another replica is still spending the grant, or if it was replaced or removed meanwhile. */
  private async mint(need: Need, grant: Grant, endpoint: TokenEndpoint): Promise<string | undefined> {
    const { key, slot, settings, scopes } = need
    const askedAt = Date.now()
    const exchange = (subject: string): Promise<TokenEndpointResponse> =>
      endpoint.call(tokenCall(settings, scopes, subject), this.config.settings.credentialTimeoutMs)

    let answer: TokenEndpointResponse | undefined
    if (settings.type === 'refresh')
      answer = await this.refresh(key, grant, endpoint, tokenCall(settings, scopes, grant.refreshToken))
    else if (refreshesFirst(settings)) {
      const subject = await this.refresh(key, grant, endpoint, refreshCall(grant.refreshToken))
      answer = subject && (await exchange(subject.access_token))
    } else answer = await exchange(grant.refreshToken)
    if (!answer) return undefined

    const access = accept(settings, scopes, answer, askedAt)
    const kept = await this.store.change(key, (now) => (now?.id === grant.id ? keeping(now, slot, access) : undefined))
    return kept && access.token
  }

  /** Whatever it gives or throws, a rotated refresh token has been stored first. */
  private async refresh(
    key: string,
    { id, refreshToken: spent }: Grant,
    endpoint: TokenEndpoint,
    call: TokenCall,
  ): Promise<TokenEndpointResponse | undefined> {
    const timeoutMs = this.config.settings.credentialTimeoutMs + REFRESH_GRACE_MS
    const spendingUntil = Date.now() + timeoutMs + STORE_GRACE_MS
    const isSame = (now: Grant | undefined): now is Grant => now?.id === id && now.refreshToken === spent
    const isFree = (now: Grant): boolean => (now.spendingUntil ?? 0) < Date.now()
    // A claim lapses when its holder stalls or NATS restarts, and a token that is sent twice ends the grant.
    if (!(await this.store.change(key, (now) => (isSame(now) && isFree(now) ? { ...now, spendingUntil } : undefined))))
      return undefined

    let refreshToken = spent
    try {
      return await endpoint.call(call, timeoutMs, (rotated) => (refreshToken = rotated))
    } finally {
      await this.persist(key, (now) => (isSame(now) ? { ...now, refreshToken, spendingUntil: undefined } : undefined))
    }
  }

  /** This process alone holds the new refresh token, so it outwaits a store that is down. */
  private async persist(key: string, next: (grant: Grant | undefined) => Grant | undefined): Promise<unknown> {
    for (const until = Date.now() + STORE_FOR_MS; ; await sleep(RETRY_MS)) {
      try {
        return await this.store.change(key, next)
      } catch (error) {
        if (isTransient(error) && !this.isStopping && Date.now() < until) continue
        this.runtime.onFailure('A refreshed grant could not be stored, so its user may have to give a new one', error)
        throw error
      }
    }
  }
}

function reusable({ accessTokens }: Grant, { slot }: Need): string | undefined {
  const access = accessTokens[slot]
  return access && access.reuseUntil > Date.now() ? access.token : undefined
}

function keeping(grant: Grant, slot: string, access: AccessToken): Grant {
  const live = [...Object.entries(grant.accessTokens), [slot, access] as const].filter(
    ([, { reuseUntil }]) => reuseUntil > Date.now(),
  )
  return { ...grant, accessTokens: Object.fromEntries(live.slice(-MAX_ACCESS_TOKENS)) }
}
