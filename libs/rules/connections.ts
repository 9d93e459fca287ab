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

export type ConnectionConfig = (request: CredentialRequest) => string | Promise<string>
