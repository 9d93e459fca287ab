import { ClientError, ResponseBodyError, WWWAuthenticateChallengeError } from 'openid-client'
import { HoldpointError } from '#protocol'

/** The message follows "The connection NAME". It is logged and shown to the agent, so it never holds a token. */
export function failure(message: string): HoldpointError {
  return new HoldpointError('credential_failed', message)
}

export function checkedToken(token: unknown): string {
  if (typeof token === 'string' && token !== '') return token
  throw failure('gave no token')
}

const ADVICE = new Map([
  ['invalid_grant', ': the grant is revoked, expired or spent, so the user must give a new one'],
  ['invalid_client', ': check clientId, clientSecret and clientAuth'],
])

/** Providers quote what they were sent, so of their words only a plain error code is passed on. */
export function providerFailure(place: string, thrown: unknown, secrets: (string | undefined)[] = []): HoldpointError {
  const { cause, code } = thrown as { cause?: { code?: unknown }; code?: string }
  if (thrown instanceof HoldpointError) return thrown
  if (cause instanceof HoldpointError) return cause
  if (thrown instanceof ResponseBodyError) {
    const { error, status } = thrown
    const isPlain = /^[a-z_]{1,64}$/.test(error) && !secrets.some((secret) => secret && error.includes(secret))
    return failure(
      `was refused by its ${place} (HTTP ${status}${isPlain ? `, ${error}` : ''})${ADVICE.get(error) ?? ''}`,
    )
  }
  if (thrown instanceof WWWAuthenticateChallengeError)
    return failure(`was refused by its ${place} (HTTP ${thrown.status})${ADVICE.get('invalid_client')}`)
  if (code === 'OAUTH_TIMEOUT') return failure(`got no answer from its ${place} in time`)
  if (cause instanceof Response && cause.status !== 200) return failure(`got HTTP ${cause.status} from its ${place}`)
  if (code === 'OAUTH_JSON_ATTRIBUTE_COMPARISON_FAILED') return failure(`found another issuer named by its ${place}`)
  if (thrown instanceof ClientError) return failure(`got an invalid answer from its ${place} (${code ?? 'unreadable'})`)
  return failure(`could not reach its ${place}${typeof cause?.code === 'string' ? ` (${cause.code})` : ''}`)
}
