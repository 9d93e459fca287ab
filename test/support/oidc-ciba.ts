import { sign } from 'node:crypto'
import { errors } from 'oidc-provider'
import { eventually } from './gate.js'
import { TestOidc } from './oidc.js'

export const DETAILS_TYPE = 'urn:auth0:schemas:authorization-details:v1:holdpoint'
export const AUDIENCE = 'https://holdpoint.example.com/'

/** What Auth0 documents of `authorization_details`, and the Guardian app of its one object. Gives the first breach. */
export function breachOf(details) {
  if (Buffer.byteLength(JSON.stringify(details)) > 5000) return 'over 5 KB'
  const [{ type, instruction, properties }, ...others] = details
  if (others.length > 0 || !type.startsWith('urn:auth0:schemas:authorization-details:v1:') || !instruction)
    return "not Guardian's schema"
  const isShowable = ({ display, name, display_order, value }) =>
    value !== undefined && (!display || (name && display_order))
  if (!Object.values(properties).every(isShowable)) return 'a property cannot be shown'
  const within = (value, depth) => {
    if (typeof value !== 'object') return String(value).length > 255 ? 'a value is too long' : undefined
    if (depth > 5 || Object.keys(value).length > 10) return 'too deep or too wide'
    if (!Object.keys(value).every((name) => /^[\w.-]{1,255}$/.test(name))) return 'a bad name'
    return Object.values(value)
      .map((each) => within(each, depth + 1))
      .find(Boolean)
  }
  return within(details[0], 1)
}

function refuse(context, status, error, retryAfter?) {
  Object.assign(context, { status, body: { error } })
  if (retryAfter) context.set('retry-after', String(retryAfter))
}

/** oidc-provider with CIBA, where every `sub` but `nobody` exists. Unless `isAuth0` is false, it has Auth0's ways. */
export class TestCiba extends TestOidc {
  /** Each has `sub`, `params`, `details`, the times of its `polls`, and `onPoll`, which may change the answer to one. */
  pushes = []
  /** By `sub`: sees each request for a push before its answer leaves, and may change that or wait. */
  onRequest = {}
  /** How often the limit of five requests a minute was hit. */
  throttled = 0
  isAuth0

  /** The channel's settings, as source text. */
  settings(more = {}) {
    const { issuer, clientId, clientSecret, isAuth0 } = this
    return JSON.stringify({
      issuer,
      clientId,
      clientSecret,
      audience: AUDIENCE,
      ...(!isAuth0 && { provider: 'standard' }),
      ...more,
    })
  }

  async listen({ isAuth0 = true, client = {} }) {
    this.isAuth0 = isAuth0
    await super.listen({
      findAccount: (_context, sub) => (sub === 'nobody' ? undefined : { accountId: sub, claims: () => ({ sub }) }),
      client: {
        grant_types: ['authorization_code', 'urn:openid:params:grant-type:ciba'],
        backchannel_token_delivery_mode: 'poll',
        token_endpoint_auth_method: isAuth0 ? 'client_secret_post' : 'client_secret_basic',
        authorization_details_types: [DETAILS_TYPE],
        ...client,
      },
      extraParams: ['audience'],
      ttl: { BackchannelAuthenticationRequest: ({ oidc }) => Number(oidc.params.requested_expiry) },
      middleware: [(context, next) => next().then(() => this.amend(context))],
      features: {
        ciba: {
          enabled: true,
          processLoginHint: (_context, hint) => (isAuth0 ? this.subOf(hint) : hint),
          validateRequestContext: ({ oidc }) => isAuth0 && this.checkAsAuth0(oidc.params),
          verifyUserCode: () => {},
          ...(isAuth0 && { validateBindingMessage: () => {} }),
          triggerAuthenticationDevice: (context, request) => this.push(context, request),
        },
        resourceIndicators: {
          defaultResource: ({ oidc }) => oidc.params.audience,
          useGrantedResource: () => true,
          getResourceServerInfo: () => ({ scope: '' }),
        },
        richAuthorizationRequests: {
          enabled: true,
          types: { [DETAILS_TYPE]: { validate: () => {} } },
          authorizationDetailsForAccessToken: (_context, _token, source) => source.rar,
        },
      },
    })
  }

  subOf(hint) {
    const { format, iss, sub } = JSON.parse(hint)
    return format === 'iss_sub' && iss === this.issuer ? sub : undefined
  }

  checkAsAuth0({ binding_message = '', requested_expiry, authorization_details, audience }) {
    if (!/^[\w+.,:#-]{1,64}$/.test(binding_message)) throw new errors.InvalidBindingMessage()
    if (requested_expiry > 300) throw new errors.InvalidRequest('the email channel is not enabled')
    if (!authorization_details) return
    const breach = audience === AUDIENCE ? breachOf(JSON.parse(authorization_details)) : 'the type is not on this API'
    if (breach) throw new errors.InvalidAuthorizationDetails(breach)
  }

  async push(context, request) {
    const { accountId: sub, params } = request
    const recent = this.pushes.filter((push) => push.sub === sub && push.at > Date.now() - 60_000)
    if (this.isAuth0 && recent.length >= 5) {
      this.throttled++
      return refuse(context, 429, 'too_many_requests', 60)
    }
    const details = params.authorization_details && JSON.parse(params.authorization_details)
    const push = { id: request.jti, sub, params, details, at: Date.now(), polls: [] }
    this.pushes.push(push)
    if (this.isAuth0) context.body.interval = 1
    await this.onRequest[sub]?.(context, push)
  }

  async amend(context) {
    if (context.oidc?.route !== 'token') return
    const push = this.pushes.find(({ id }) => id === context.oidc.params?.auth_req_id)
    const previous = push?.polls.at(-1) ?? push?.at
    push?.polls.push(Date.now())
    const { error } = context.body
    if (this.isAuth0 && error === 'invalid_client') refuse(context, 401, 'access_denied')
    if (this.isAuth0 && error === 'expired_token') refuse(context, 400, 'access_denied')
    if (this.isAuth0 && error === 'authorization_pending' && Date.now() - previous < 1000)
      refuse(context, 429, 'slow_down', 6)
    await push?.onPoll?.(context)
  }

  pushesTo(sub) {
    return this.pushes.filter((push) => push.sub === sub)
  }

  /** Waits for the newest push about an action, to anyone or to `sub`. */
  pushAbout(actionId, sub?) {
    const isAbout = ({ details }) => details?.[0].properties.binding.value.startsWith(actionId)
    return eventually(() => (sub ? this.pushesTo(sub) : this.pushes).findLast(isAbout))
  }

  /** The person approves. With `rar`, the provider echoes other details than it was sent. */
  async approve({ id, sub, details }, { rar = details } = {}) {
    await this.provider.backchannelResult(id, await this.grant(sub, 'openid').save(), { rar })
  }

  /** The same token with other claims, and the provider's true signature. */
  resigned(token, claims) {
    const [header, payload] = token.split('.')
    const changed = JSON.stringify({ ...JSON.parse(Buffer.from(payload, 'base64url')), ...claims })
    const signed = `${header}.${Buffer.from(changed).toString('base64url')}`
    return `${signed}.${sign('sha256', Buffer.from(signed), this.key).toString('base64url')}`
  }

  deny({ id }) {
    return this.provider.backchannelResult(id, new errors.AccessDenied())
  }
}
