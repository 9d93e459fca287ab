import * as oidc from 'openid-client'
import type { OAuthSettings } from '#config'
import { readText } from '#protocol'
import { failure, providerFailure } from './failures.js'

const MAX_ANSWER_BYTES = 256 * 1024

export interface TokenCall {
  grantType: string
  parameters: Record<string, string | undefined>
}

/** Once a provider has rotated a refresh token the old one is spent, whatever else is wrong with its answer. */
export type OnRotation = (refreshToken: string) => void

/** One provider's token endpoint. Whatever goes wrong there is a `credential_failed`. */
export class TokenEndpoint {
  private constructor(
    private readonly settings: OAuthSettings,
    private readonly metadata: oidc.ServerMetadata,
  ) {}

  static async discover(settings: OAuthSettings, timeoutMs: number): Promise<TokenEndpoint> {
    const { issuer, tokenEndpoint, clientId } = settings
    if (tokenEndpoint) return new TokenEndpoint(settings, { issuer, token_endpoint: tokenEndpoint })
    const url = new URL(issuer)
    // The configuration allows plain HTTP for a loopback issuer alone.
    const execute = url.protocol === 'http:' ? [oidc.allowInsecureRequests] : []
    const options = { execute, timeout: Math.ceil(timeoutMs / 1000), [oidc.customFetch]: boundedFetch() }
    const client = await oidc.discovery(url, clientId, undefined, undefined, options).catch((thrown: unknown) => {
      throw providerFailure('discovery endpoint', thrown)
    })
    const metadata = client.serverMetadata()
    const found = String(metadata.token_endpoint)
    if (!found.startsWith('https://') && !found.startsWith(`${url.origin}/`))
      throw failure("found no https token_endpoint in its provider's metadata")
    return new TokenEndpoint(settings, metadata)
  }

  async call(
    { grantType, parameters }: TokenCall,
    timeoutMs: number,
    onRotation?: OnRotation,
  ): Promise<oidc.TokenEndpointResponse> {
    const { clientId, clientSecret, clientAuth } = this.settings
    const login = clientAuth === 'client_secret_basic' ? oidc.ClientSecretBasic : oidc.ClientSecretPost
    const client = new oidc.Configuration(this.metadata, clientId, undefined, login(clientSecret))
    client.timeout = Math.ceil(timeoutMs / 1000)
    client[oidc.customFetch] = boundedFetch(onRotation)
    if (this.metadata.token_endpoint!.startsWith('http:')) oidc.allowInsecureRequests(client)
    const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]))
    return oidc.genericGrantRequest(client, grantType, new URLSearchParams(given)).catch((thrown: unknown) => {
      const secrets = [clientSecret, parameters.refresh_token, parameters.subject_token]
      throw providerFailure('token endpoint', thrown, secrets)
    })
  }
}

/** Reads an answer up to a limit, and takes a rotated token out before openid-client can refuse the rest. */
function boundedFetch(onRotation?: OnRotation): oidc.CustomFetch {
  return async (url, options) => {
    const response = await fetch(url, options)
    const text = await readText(response.body ?? [], MAX_ANSWER_BYTES)
    if (text === undefined) throw failure(`got an answer of more than ${MAX_ANSWER_BYTES} bytes from its provider`)
    const rotated = onRotation && response.ok && refreshTokenIn(text)
    if (rotated) onRotation(rotated)
    return new Response(text || null, { status: response.status, headers: response.headers })
  }
}

function refreshTokenIn(text: string): string | undefined {
  try {
    const token = (JSON.parse(text) as { refresh_token?: unknown }).refresh_token
    return typeof token === 'string' ? token : undefined
  } catch {
    return undefined
  }
}
