import type { OAuthSettings } from '#config'
import type { TokenCall } from './token-endpoint.js'

export const TOKEN_TYPE = 'urn:ietf:params:oauth:token-type:'

/** Whether its tokens come from a grant that is stored for each user. */
export function needsGrant(settings: OAuthSettings): boolean {
  return settings.type === 'refresh' || (settings.type !== 'client_credentials' && !settings.subjectToken)
}

/** Whether the stored grant must first be turned into an access token, which is then exchanged. */
export function refreshesFirst(settings: OAuthSettings): boolean {
  return settings.type === 'token_exchange' && settings.subjectTokenType === 'access_token'
}

export function refreshCall(refreshToken: string, more: TokenCall['parameters'] = {}): TokenCall {
  return { grantType: 'refresh_token', parameters: { refresh_token: refreshToken, ...more } }
}

/** What to ask of the token endpoint. `subject` is the token that stands for the user. */
export function tokenCall(settings: OAuthSettings, scopes: string[], subject = ''): TokenCall {
  if (settings.type === 'token_vault') {
    // Token Vault takes no scope: it gives the token that the user connected.
    return {
      grantType: 'urn:auth0:params:oauth:grant-type:token-exchange:federated-connection-access-token',
      parameters: {
        subject_token: subject,
        subject_token_type: TOKEN_TYPE + settings.subjectTokenType,
        requested_token_type: 'http://auth0.com/oauth/token-type/federated-connection-access-token',
        connection: settings.connection,
      },
    }
  }
  const target = { scope: scopes.join(' '), audience: settings.audience, resource: settings.resource }
  if (settings.type === 'refresh') return refreshCall(subject, target)
  if (settings.type === 'client_credentials') return { grantType: 'client_credentials', parameters: target }
  return {
    grantType: 'urn:ietf:params:oauth:grant-type:token-exchange',
    parameters: {
      subject_token: subject,
      subject_token_type: TOKEN_TYPE + settings.subjectTokenType,
      requested_token_type: `${TOKEN_TYPE}access_token`,
      ...target,
    },
  }
}
