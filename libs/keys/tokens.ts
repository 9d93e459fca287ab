import { randomBytes, type KeyObject } from 'node:crypto'
import { HoldpointError, readClaims, writeClaims, type Principal, type TokenClaims } from '#protocol'
import { deriveKey, isSame, mac } from './mac.js'

export class Tokens {
  private readonly key: KeyObject

  constructor(secret: string) {
    this.key = deriveKey(secret, 'tokens')
  }

  issue(principal: Omit<Principal, 'tokenId'>): string {
    return this.sign(writeClaims({ ...principal, tokenId: randomBytes(6).toString('hex') }))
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
