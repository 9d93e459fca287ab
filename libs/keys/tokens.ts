import { randomBytes, type KeyObject } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { HoldpointError, LOCAL_ID_PREFIX, readClaims, writeClaims, type Principal, type TokenClaims } from '#protocol'
import { deriveKey, isSame, mac } from './mac.js'

const VERIFIED_KEPT = 10_000

export class Tokens {
  private readonly key: KeyObject
  /** By the token's public part, so that no look-up's time depends on its secret one. */
  private readonly verified = new LRUCache<string, { token: string; claims: TokenClaims }>({
    maxSize: VERIFIED_KEPT,
    sizeCalculation: () => 1,
  })

  constructor(secret: string) {
    this.key = deriveKey(secret, 'tokens')
  }

  issue(principal: Omit<Principal, 'tokenId'>, idPrefix = ''): string {
    return this.sign(writeClaims({ ...principal, tokenId: idPrefix + randomBytes(6).toString('hex') }))
  }

  /** For a command's own use, so that it stays out of the list of tokens. */
  issueLocal(principal: Omit<Principal, 'tokenId'>): string {
    return this.issue(principal, LOCAL_ID_PREFIX)
  }

  verify(token: string): TokenClaims {
    const signed = token.slice(0, token.indexOf('.'))
    const known = this.verified.get(signed)
    if (known && isSame(token, known.token)) return known.claims
    const claims = Object.freeze(readClaims(token))
    if (!isSame(token, this.sign(signed)))
      throw new HoldpointError('unauthenticated', 'This gate did not issue the token')
    this.verified.set(signed, { token, claims })
    return claims
  }

  private sign(claims: string): string {
    return `${claims}.${mac(this.key, claims)}`
  }
}
