export interface InboxConfig {
  /** How long a sign-in lasts. Default 12 hours, and at most 30 days. */
  sessionTtlMs?: number
  /** An OpenID Connect provider. Its redirect URI is `<publicUrl>/inbox/sign-in/callback`. */
  oidc?: {
    issuer: string
    clientId: string
    clientSecret: string
    /** What the sign-in button calls it. */
    name?: string
  }
  /** How many proxies in front of the gateway add to `X-Forwarded-For`. Default 0: the header is ignored. */
  proxies?: number
}
