import type { Page } from './actions.js'
import type { Role } from './principal.js'

/** No service acts on a token unless it has looked for revocations within this time. */
export const REVOCATION_MS = 4000

/** What is known of a token. Of one that was revoked before anyone met it, that is only its id and the revocation. */
export interface TokenEntry {
  tokenId: string
  role?: Role
  name?: string
  tenant?: string
  issuedAt?: string
  firstUsedAt?: string
  revokedAt?: string
  revokedBy?: string
}

export interface RevokeRequest {
  tokenId: string
  /** Revoke an id that is not in the list. */
  force?: boolean
  cancelOpen?: boolean
  cursor?: string
}

export interface Cancellations {
  cancelled: string[]
  /** Open actions of the same agent that name no token, so this one may have planned them. They are left open. */
  unattributed: string[]
  /** Unless it is null, there are more open actions to look at: call again with it. */
  nextCursor: string | null
}

export interface TokenOperations {
  listTokens: { request: { cursor?: string }; answer: Page<TokenEntry> }
  revokeToken: { request: RevokeRequest; answer: { token: TokenEntry } & Cancellations }
}

/** Begins the id of a token that a command makes for its own use. It never leaves that process, and is not listed. */
export const LOCAL_ID_PREFIX = 'local-'

/** A token's id or an inbox session's, as receipts give them. */
export const TOKEN_ID = /^(?:(?:local-)?[0-9a-f]{12}|[0-9a-f]{24})$/
