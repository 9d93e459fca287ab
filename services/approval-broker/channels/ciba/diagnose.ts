import { randomUUID } from 'node:crypto'
import { genericGrantRequest, type Configuration } from 'openid-client'
import type { Config } from '#config'
import type { Diagnosis } from '../channel.js'
import { CIBA_GRANT, discover, faultOf, isBadLogin } from './provider.js'

export async function diagnose({ settings, people }: Config): Promise<Diagnosis[]> {
  const ciba = settings.channels.ciba!
  const reachable = people.everyone.filter(({ auth0 }) => auth0).length
  const ok = reachable > 0 || settings.directory !== undefined
  const detail = ok
    ? `Approvers with an auth0 id: ${reachable} of ${people.everyone.length}`
    : 'Nobody can get a push. Give an approver an auth0 id, or set a directory'
  const approvers = { check: 'approvers', ok, detail }
  try {
    const client = await discover(ciba)
    if (client.serverMetadata().backchannel_token_delivery_modes_supported?.includes('poll') === false)
      throw new Error('It offers CIBA, but not in poll mode')
    return [{ check: 'provider', ok: true, detail: `${ciba.issuer} offers CIBA` }, await checkClient(client), approvers]
  } catch (thrown) {
    const detail = `Check channels.ciba.issuer: ${ciba.issuer} cannot be used (${faultOf(thrown).message})`
    return [{ check: 'provider', ok: false, detail }, approvers]
  }
}

/** Polls for a request that was never made. Only a client that may use CIBA gets as far as being told so. */
async function checkClient(client: Configuration): Promise<Diagnosis> {
  const check = 'client'
  const fault = await genericGrantRequest(client, CIBA_GRANT, { auth_req_id: randomUUID() }).then(
    () => faultOf(new Error('It gave tokens for a request that was never made')),
    faultOf,
  )
  if (fault.error === 'invalid_grant') return { check, ok: true, detail: 'The client can log in, and may use CIBA' }
  const advice = isBadLogin(fault)
    ? 'The login failed. Check clientId and clientSecret'
    : fault.error === undefined
      ? 'The token endpoint failed'
      : 'Check that the CIBA grant is enabled for this client'
  return { check, ok: false, detail: `${advice} (${fault.message})` }
}
