import { genericGrantRequest, type Configuration } from 'openid-client'
import type { Logger } from 'pino'
import type { Decision } from '#protocol'
import type { TurnResult } from '../channel.js'
import type { Memo, Push } from './memo.js'
import { CIBA_GRANT, faultOf, isBadLogin } from './provider.js'
import { digestOf } from './request.js'

const SLOW_DOWN_MS = 5000
/** Providers count a push's life in whole seconds. */
const LAPSE_MARGIN_MS = 2000

export const givenUp = (code: string): TurnResult<Memo> => ({ outcome: 'failed', code, isFinal: true })

/** No turn comes later than the lapse, and the one that comes then does not poll. */
export function pollAgain({ intervalMs, lapsesAt }: Push, atLeastMs = 0): TurnResult<Memo> {
  const leftMs = Math.max(Math.ceil(lapsesAt - Date.now()), 0)
  return { outcome: 'progressed', againMs: Math.min(Math.max(intervalMs, atLeastMs), leftMs) }
}

/** Asks once. Gives the person's decision, or else how the turn ends. */
export async function pollOnce(client: Configuration, push: Push, log: Logger): Promise<Decision | TurnResult<Memo>> {
  try {
    // openid-client checks the ID token's signature, issuer, audience and expiry.
    const tokens = await genericGrantRequest(client, CIBA_GRANT, { auth_req_id: push.authReqId })
    const claims = tokens.claims()
    if (!claims) return givenUp('token_invalid')
    if (claims.sub !== push.sub) return givenUp('wrong_person')
    if (push.detailsHash !== undefined && digestOf(tokens.authorization_details) !== push.detailsHash)
      return givenUp('details_changed')
    return 'approved'
  } catch (thrown) {
    const fault = faultOf(thrown)
    const { error, status, retryAfterMs } = fault
    if (error === 'authorization_pending') return pollAgain(push, retryAfterMs)
    if (error === 'slow_down' || status === 429) {
      const slower = { ...push, intervalMs: push.intervalMs + SLOW_DOWN_MS }
      return { ...pollAgain(slower, retryAfterMs), memo: { push: slower } }
    }
    if (error === 'expired_token') return givenUp('push_lapsed')
    // Auth0 says access_denied of a wrong secret, and of a push that has expired. Neither is anybody's decision.
    if (error === 'access_denied' && !isBadLogin(fault))
      return Date.now() < push.lapsesAt - LAPSE_MARGIN_MS ? 'denied' : givenUp('push_lapsed')
    log.warn(`A poll failed: ${fault.message}`)
    if (fault.isInvalid) return givenUp('token_invalid')
    if (error === 'invalid_grant' || error === 'transaction_failed') return givenUp('answer_lost')
    return pollAgain(push, retryAfterMs)
  }
}
