import type { TokenEndpointResponse } from 'openid-client'
import type { OAuthSettings } from '#config'
import { failure } from './failures.js'
import { TOKEN_TYPE } from './token-calls.js'

const MIN_LIFE_LEFT_MS = 30_000

export interface AccessToken {
  token: string
  reuseUntil: number
}

/** The access token in a provider's answer, if it may go to a tool. Its life is counted from `askedAt`. */
export function accept(
  settings: OAuthSettings,
  scopes: string[],
  answer: TokenEndpointResponse,
  askedAt: number,
): AccessToken {
  const { access_token: token, token_type: type, issued_token_type: issued, scope, expires_in: seconds } = answer
  if (type !== 'bearer' || (settings.type === 'token_exchange' && issued !== `${TOKEN_TYPE}access_token`))
    throw failure('got something other than a bearer access token')
  if (!/^[ -~]+$/.test(token)) throw failure('got a token with characters that OAuth does not allow')
  if (seconds === 0) throw failure('got a token that has already expired')
  // Elsewhere, silence means "as requested" (RFC 6749, 5.1), but Token Vault was not asked for any scope.
  if (scope === undefined && settings.type === 'token_vault' && !settings.allowUnscoped)
    throw failure('got a token whose scopes are not stated')
  const permitted = [...scopes, ...settings.toleratedScopes]
  const beyond = scope?.split(' ').filter((each) => each !== '' && !permitted.includes(each)) ?? []
  if (beyond.length > 0) throw failure(`got a token that is wider than the action's scopes (${beyond.length} more)`)

  // A token whose life is not stated is not reused.
  const lifeMs = (seconds ?? 0) * 1000
  return { token, reuseUntil: askedAt + Math.min(settings.reuseMs, lifeMs / 2, lifeMs - MIN_LIFE_LEFT_MS) }
}
