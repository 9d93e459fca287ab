/** Whom a credential is for. It is asked for only after the capability is consumed and the authorizer has agreed. */
export interface CredentialRequest {
  connection: string
  /** The token must be no wider than these. */
  scopes: string[]
  user: string
  tenant?: string
  resource?: string
  agent: string
  tool: string
  actionId: string
  /** Aborts when the time is up. */
  signal: AbortSignal
}

export type TokenSource = (request: CredentialRequest) => string | Promise<string>

interface OAuthClient {
  /** https, unless it is on loopback. */
  issuer: string
  /** For a provider that publishes no metadata. Default: it is discovered. */
  tokenEndpoint?: string
  clientId: string
  clientSecret: string
  /** Where the secret goes. Default `client_secret_post`. */
  clientAuth?: 'client_secret_post' | 'client_secret_basic'
  /** What a token may have beyond the action's scopes. Default `openid` and `offline_access`. */
  toleratedScopes?: string[]
  /** Lets an action name no scopes, for a provider that has none. */
  allowUnscoped?: boolean
  /** The longest that one access token is handed out for. Default 1 minute; 0 turns reuse off. */
  reuseMs?: number
}

/** The API that a token is for. */
interface Target {
  audience?: string
  /** RFC 8707. */
  resource?: string
}

/** Spends the user's stored refresh token. */
export interface RefreshConnection extends OAuthClient, Target {
  type: 'refresh'
}

/** The token is the client's own, and names no user. */
export interface ClientCredentialsConnection extends OAuthClient, Target {
  type: 'client_credentials'
}

/** RFC 8693. */
export interface TokenExchangeConnection extends OAuthClient, Target {
  type: 'token_exchange'
  /** Gives the token to exchange. Default: it comes from the user's stored grant. */
  subjectToken?: TokenSource
  /** Default `access_token`, for which a stored grant is refreshed first. */
  subjectTokenType?: 'access_token' | 'refresh_token' | 'id_token' | 'jwt'
}

/** Auth0 Token Vault. */
export interface TokenVaultConnection extends OAuthClient {
  type: 'token_vault'
  /** Auth0's name for the connection, such as `google-oauth2`. */
  connection: string
  /** Gives the token to exchange. Default: the user's stored grant. */
  subjectToken?: TokenSource
  /** Default `refresh_token`. */
  subjectTokenType?: 'refresh_token' | 'access_token' | 'jwt'
}

export type ConnectionConfig =
  TokenSource | RefreshConnection | ClientCredentialsConnection | TokenExchangeConnection | TokenVaultConnection
