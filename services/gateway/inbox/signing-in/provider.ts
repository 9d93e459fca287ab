import { Injectable } from '@nestjs/common'
import type { ClientAuth, Configuration } from 'openid-client'
import type { Identity } from '#config'
import { clip, HoldpointError, messageOf } from '#protocol'
import { Runtime } from '#service'

type Client = typeof import('openid-client')

const TIMEOUT_SECONDS = 10

/** What ties the provider's answer to the browser that set out. */
export interface Journey {
  state: string
  nonce: string
  verifier: string
  next: string
}

/** Sign-in by OpenID Connect: the code flow, with PKCE, state and nonce. */
@Injectable()
export class Provider {
  private configuration?: Configuration

  constructor(private readonly runtime: Runtime) {}

  depart(callbackUrl: string, next: string): Promise<{ url: string; journey: Journey }> {
    return this.attempt(async (client, configuration) => {
      const [state, nonce, verifier] = [client.randomState(), client.randomNonce(), client.randomPKCECodeVerifier()]
      const { href } = client.buildAuthorizationUrl(configuration, {
        redirect_uri: callbackUrl,
        scope: 'openid email',
        state,
        nonce,
        code_challenge: await client.calculatePKCECodeChallenge(verifier),
        code_challenge_method: 'S256',
      })
      return { url: href, journey: { state, nonce, verifier, next } }
    })
  }

  /** An email address counts only if the provider says that it verified it. */
  arrive(url: URL, { state, nonce, verifier }: Journey): Promise<Identity> {
    return this.attempt(async (client, configuration) => {
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier }
      const tokens = await client.authorizationCodeGrant(configuration, url, checks)
      const claims = tokens.claims()!
      const { email, email_verified: isVerified } =
        claims.email === undefined && configuration.serverMetadata().userinfo_endpoint
          ? await client.fetchUserInfo(configuration, tokens.access_token, claims.sub)
          : claims
      return { auth0: claims.sub, email: isVerified === true && typeof email === 'string' ? email : undefined }
    })
  }

  private async attempt<Result>(
    work: (client: Client, configuration: Configuration) => Promise<Result>,
  ): Promise<Result> {
    const settings = this.runtime.config.settings.inbox.oidc
    if (!settings) throw new HoldpointError('not_found', 'No identity provider is configured')
    const { issuer, clientId, clientSecret, name } = settings
    const client = await import('openid-client')
    const authenticate: ClientAuth = (server, ...rest) => {
      const takesPost = server.token_endpoint_auth_methods_supported?.includes('client_secret_post')
      return (takesPost ? client.ClientSecretPost : client.ClientSecretBasic)(clientSecret)(server, ...rest)
    }
    try {
      this.configuration ??= await client.discovery(new URL(issuer), clientId, undefined, authenticate, {
        timeout: TIMEOUT_SECONDS,
        // The configuration takes plain HTTP on loopback alone.
        execute: [client.enableNonRepudiationChecks, ...(/^http:/i.test(issuer) ? [client.allowInsecureRequests] : [])],
      })
      return await work(client, this.configuration)
    } catch (cause) {
      const why = clip((cause as { error?: string }).error ?? messageOf(cause), 200)
      throw new HoldpointError(
        this.configuration ? 'forbidden' : 'unavailable',
        `Signing in with ${name} failed: ${why}`,
        { cause },
      )
    }
  }
}
