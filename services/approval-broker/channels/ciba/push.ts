import { initiateBackchannelAuthentication, type Configuration } from 'openid-client'
import type { Logger } from 'pino'
import type { Turn, TurnResult } from '../channel.js'
import type { Memo } from './memo.js'
import { faultOf, isBadLogin, type CibaSettings, type ProviderFault } from './provider.js'
import { pushRequest } from './request.js'

const DEFAULT_INTERVAL_SECONDS = 5
/** Each poll leaves a receipt. */
const MAX_POLLS = 60
const RATE_WINDOW_MS = 60_000
const LONGEST_WAIT_MS = 3_600_000

/** Asks the provider for a push. A request has no idempotency key, so the attempt goes on record first. */
export async function sendPush(
  { client, settings, log }: { client: Configuration; settings: CibaSettings; log: Logger },
  turn: Turn<Memo>,
  sub: string,
): Promise<TurnResult<Memo>> {
  const { parameters, detailsHash } = pushRequest(settings, { issuer: client.serverMetadata().issuer, sub }, turn)
  await turn.save({ isRequesting: true })
  const askedAt = Date.now()
  try {
    const accepted = await initiateBackchannelAuthentication(client, parameters)
    const lifeMs = Math.min(accepted.expires_in * 1000, settings.pushTtlMs)
    const intervalMs = Math.ceil(Math.max((accepted.interval ?? DEFAULT_INTERVAL_SECONDS) * 1000, lifeMs / MAX_POLLS))
    const push = { authReqId: accepted.auth_req_id, sub, lapsesAt: askedAt + lifeMs, intervalMs, detailsHash }
    return { outcome: 'sent', memo: { push }, againMs: Math.min(intervalMs, Math.ceil(lifeMs)) }
  } catch (thrown) {
    const fault = faultOf(thrown)
    log.warn({ actionId: turn.action.actionId }, `The provider did not accept a push: ${fault.message}`)
    return { memo: {}, ...failureOf(fault, settings, turn.memo) }
  }
}

function failureOf(fault: ProviderFault, { pushTtlMs }: CibaSettings, { throttled = 0 }: Memo = {}): TurnResult<Memo> {
  const { error, status, retryAfterMs, isUnsent } = fault
  const outcome = 'failed'
  if (status === 429 || error === 'slow_down') {
    const againMs = Math.min(Math.max(retryAfterMs ?? RATE_WINDOW_MS, 1000 * 2 ** throttled), LONGEST_WAIT_MS)
    return { outcome, code: 'provider_rate_limited', againMs, memo: { throttled: throttled + 1 } }
  }
  if (error === 'unknown_user_id') return { outcome, code: 'unknown_recipient', isFinal: true }
  if (isBadLogin(fault)) return { outcome, code: 'provider_auth_failed' }
  if (status !== undefined && status >= 400 && status < 500) return { outcome, code: 'push_refused' }
  if (isUnsent || status === 503) return { outcome, code: 'provider_unreachable' }
  // The phone may show a push that nobody will hear the answer to. The next waits until that one is gone.
  return { outcome, code: 'push_unconfirmed', againMs: Math.max(pushTtlMs, RATE_WINDOW_MS) }
}
