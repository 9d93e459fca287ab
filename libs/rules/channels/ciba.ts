export interface CibaConfig {
  /** Such as `https://example.eu.auth0.com/`. Plain `http` is only for this machine. */
  issuer: string
  clientId: string
  clientSecret: string
  /** Whose conventions to follow. Default `auth0`. */
  provider?: 'auth0' | 'standard'
  /** The API on which `detailsType` is registered. A standard provider gets it as `resource`. */
  audience?: string
  /** The `type` of the `authorization_details`. With `false` none are sent, and the person sees no arguments. */
  detailsType?: string | false
  /** How long a push can be answered. Default and most: 5 minutes. */
  pushTtlMs?: number
}
