import { generateKeyPairSync, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import Provider from 'oidc-provider'

const SIGN_IN_PAGE = `<!doctype html><title>Sign in</title>
<form method="post"><label>Account <input name="login"></label><button>Sign in</button></form>`

/**
 * A real OpenID provider on loopback, with one confidential client. Its sign-in page has a field `login`, which takes a
 * key of `accounts` (that is the `sub`), and a button; there is no password and no consent page. The client may be sent
 * back to any address on loopback, since a gate's port is known only after its configuration is written.
 */
export class TestOidc {
  clientId = 'holdpoint'
  clientSecret = randomUUID()
  issuer = ''
  /** Claims by `sub`, such as `{ email, email_verified }`. Without `email_verified`, it is true. */
  accounts
  key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey
  provider
  server = createServer()

  /** `client` adds to the client's metadata, `middleware` is Koa's, and the rest adds to oidc-provider's configuration. */
  static async start(options = {}) {
    const oidc = new this()
    await oidc.listen(options)
    return oidc
  }

  async listen({ accounts = {}, client = {}, features = {}, middleware = [], ...configuration }) {
    await once(this.server.listen(0, '127.0.0.1'), 'listening')
    this.issuer = `http://127.0.0.1:${this.server.address().port}/`
    this.accounts = accounts
    const lasting = ['AccessToken', 'Grant', 'IdToken', 'Interaction', 'Session'].map((name) => [name, 600])
    this.provider = new Provider(this.issuer, {
      clients: [
        { client_id: this.clientId, client_secret: this.clientSecret, redirect_uris: ['http://127.0.0.1/'], ...client },
      ],
      jwks: { keys: [{ ...this.key.export({ format: 'jwk' }) }] },
      cookies: { keys: [randomUUID()] },
      claims: { openid: ['sub'], email: ['email', 'email_verified'] },
      // As Auth0 does, it puts the claims in the ID token too.
      conformIdTokenClaims: false,
      features: { devInteractions: { enabled: false }, ...features },
      findAccount: (_context, sub) =>
        this.accounts[sub] && { accountId: sub, claims: () => ({ sub, email_verified: true, ...this.accounts[sub] }) },
      ...configuration,
      ttl: { ...Object.fromEntries(lasting), ...configuration.ttl },
    })
    this.provider.Client.prototype.redirectUriAllowed = (uri) => /^http:\/\/(127\.0\.0\.1|localhost):\d+\//.test(uri)
    for (const each of middleware) this.provider.use(each)
    const answer = this.provider.callback()
    this.server.on('request', (request, response) => {
      if (!request.url.startsWith('/interaction/')) return answer(request, response)
      this.signIn(request, response).catch((error) => response.writeHead(400).end(String(error)))
    })
  }

  async signIn(request, response) {
    if (request.method === 'GET') return response.writeHead(200, { 'content-type': 'text/html' }).end(SIGN_IN_PAGE)
    const accountId = new URLSearchParams(await text(request)).get('login')
    if (!this.accounts[accountId])
      return this.provider.interactionFinished(request, response, { error: 'access_denied' })
    const { params } = await this.provider.interactionDetails(request, response)
    const consent = { grantId: await this.grant(accountId, params.scope).save() }
    await this.provider.interactionFinished(request, response, { login: { accountId }, consent })
  }

  grant(accountId, scope) {
    const grant = new this.provider.Grant({ accountId, clientId: this.clientId })
    grant.addOIDCScope(scope)
    return grant
  }

  async stop() {
    this.server.closeAllConnections()
    await new Promise((resolve) => this.server.close(resolve))
  }
}
