import { errors } from 'oidc-provider'
import { TestOidc } from '../support/oidc.js'

export const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange'
export const VAULT = 'urn:auth0:params:oauth:grant-type:token-exchange:federated-connection-access-token'
export const AUDIENCE = 'https://api.example.com'
const TYPE = 'urn:ietf:params:oauth:token-type:'
const FEDERATED = 'http://auth0.com/oauth/token-type/federated-connection-access-token'
const GRANTED = 'openid offline_access read write'

/** A real oidc-provider with rotation on. RFC 8693 and Token Vault are added to it as their documents describe them. */
export class Provider {
  oidc
  /** The parameters of each token request that got as far as the provider. */
  requests = []
  /** Every token that it has given out. */
  issued = []
  /** Koa middleware around the token endpoint, for a test to set. */
  meddle

  async start() {
    const record = async (context, next) => {
      await next()
      this.requests.push({ ...context.oidc.body })
      this.issued.push(...[context.body.access_token, context.body.refresh_token].filter(Boolean))
    }
    const around = (context, next) => {
      if (context.path !== '/token') return next()
      return this.meddle ? this.meddle(context, () => record(context, next)) : record(context, next)
    }
    this.oidc = await TestOidc.start({
      scopes: GRANTED.split(' '),
      rotateRefreshToken: true,
      features: { clientCredentials: { enabled: true } },
      client: { grant_types: ['authorization_code', 'refresh_token', 'client_credentials', EXCHANGE, VAULT] },
      ttl: { RefreshToken: 3600, ClientCredentials: 600 },
      middleware: [around],
    })
    const { provider } = this.oidc
    const subject = ['subject_token', 'subject_token_type', 'requested_token_type']
    provider.registerGrantType(EXCHANGE, (context) => this.exchange(context), [...subject, 'audience', 'scope'])
    provider.registerGrantType(VAULT, (context) => this.vault(context), [...subject, 'connection'])
    return this
  }

  /** What a sign-in with consent leaves an application with. */
  async refreshTokenFor(accountId) {
    const { provider, clientId, accounts } = this.oidc
    accounts[accountId] = {}
    const grantId = await this.oidc.grant(accountId, GRANTED).save()
    const client = await provider.Client.find(clientId)
    const token = await new provider.RefreshToken({ accountId, client, grantId, scope: GRANTED }).save()
    this.issued.push(token)
    return token
  }

  async revoke(refreshToken) {
    const { RefreshToken, Grant } = this.oidc.provider
    await (await Grant.find((await RefreshToken.find(refreshToken)).grantId)).destroy()
  }

  /** What the provider itself holds an access token to be. */
  async inspect(token) {
    const { AccessToken, ClientCredentials } = this.oidc.provider
    const { accountId, scope } = (await AccessToken.find(token)) ?? (await ClientCredentials.find(token))
    return { accountId, scope }
  }

  async subjectOf({ subject_token: token, subject_token_type: type }) {
    const { AccessToken, RefreshToken } = this.oidc.provider
    const model = { [`${TYPE}access_token`]: AccessToken, [`${TYPE}refresh_token`]: RefreshToken }[type]
    const subject = await model?.find(token)
    if (!subject || subject.consumed) throw new errors.InvalidRequest('the subject token is not valid')
    return subject
  }

  async answer(context, { accountId, grantId }, scope, type) {
    const token = await new this.oidc.provider.AccessToken({
      accountId,
      grantId,
      scope,
      client: context.oidc.client,
    }).save()
    context.body = { access_token: token, issued_token_type: type, token_type: 'Bearer', expires_in: 600, scope }
  }

  async exchange(context) {
    const { audience, requested_token_type: type, scope } = context.oidc.params
    const subject = await this.subjectOf(context.oidc.params)
    if (type !== `${TYPE}access_token`) throw new errors.InvalidRequest('only access tokens are issued')
    if (audience !== AUDIENCE) throw new errors.InvalidTarget()
    if (!scope.split(' ').every((each) => subject.scopes.has(each))) throw new errors.InvalidScope('too wide', scope)
    await this.answer(context, subject, scope, type)
  }

  /** It takes no scope, and gives the one that the account was connected with. */
  async vault(context) {
    const { connection, requested_token_type: type, scope } = context.oidc.body
    const subject = await this.subjectOf(context.oidc.params)
    if (type !== FEDERATED || scope) throw new errors.InvalidRequest('the parameters are not as documented')
    if (connection !== 'google-oauth2') throw new errors.InvalidRequest('there is no such connection')
    await this.answer(context, subject, 'read', type)
  }
}
