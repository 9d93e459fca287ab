import { randomBytes, type KeyObject } from 'node:crypto'
import { HoldpointError, LOCAL_ID_PREFIX, readClaims, writeClaims, type Principal, type TokenClaims } from '#protocol'
import { deriveKey, isSame, mac } from './mac.js'

export class Tokens {
  private readonly key: KeyObject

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
    const claims = readClaims(token)
    if (isSame(token, this.sign(token.slice(0, token.indexOf('.'))))) return claims
    throw new HoldpointError('unauthenticated', 'This gate did not issue the token')
  }

  private sign(claims: string): string {
    return `${claims}.${mac(this.key, claims)}`
  }
}
