import { createPrivateKey, createPublicKey, sign, verify, type KeyObject } from 'node:crypto'
import { promisify } from 'node:util'
import type { Seal, Tip } from '#protocol'
import { FORMAT, signedText, type Link } from './format.js'
import { keyIdOf, readKeyRing, type KeyRing } from './key-ring.js'

export const FORGED = 'its signature does not match'

const verifyInPool = promisify(verify)

export class Signer {
  private readonly key: KeyObject
  readonly keyId: string

  constructor(privateKeyPem: string) {
    this.key = createPrivateKey(privateKeyPem)
    this.keyId = keyIdOf(createPublicKey(this.key))
  }

  seal(stream: string, { seq, hash }: Link): Seal {
    const { keyId } = this
    const signature = sign(null, signedText({ format: FORMAT, stream, seq, hash, keyId }), this.key)
    return { format: FORMAT, keyId, signature: signature.toString('base64url') }
  }
}

/** Checks seals against a gate's public keys. */
export class TipChecker {
  private ring: KeyRing

  /** `reread` is asked when a seal names an unknown key, since the keys may have been rotated under a running process. */
  constructor(
    publicKeyPem: string,
    private readonly reread?: () => string,
  ) {
    this.ring = readKeyRing(publicKeyPem)
  }

  /** The newest key. */
  get keyId(): string {
    return [...this.ring.keys()].at(-1)!
  }

  /** Whether `next` may sign a chain that `last` has signed: both are known, and `next` is not the older. */
  mayFollow(last: string, next: string): boolean {
    if (last === next) return this.ring.has(last)
    const keyIds = [...this.ring.keys()]
    return keyIds.includes(last) && keyIds.indexOf(last) < keyIds.indexOf(next)
  }

  /** What is wrong with a signed tip, if anything. */
  faultOf(tip: Tip, lastKeyId?: string): string | undefined {
    return this.faultOfForm(tip, lastKeyId) ?? (verify(null, ...this.claimOf(tip)) ? undefined : FORGED)
  }

  /** All of `faultOf` but the costly part, which is `isSigned`. */
  faultOfForm({ format, keyId, signature }: Tip, lastKeyId = keyId): string | undefined {
    if (format !== FORMAT) return `it has format ${format}, and this release reads format ${FORMAT}`
    if (this.reread && !(this.ring.has(keyId) && this.ring.has(lastKeyId))) this.ring = readKeyRing(this.reread())
    if (!this.ring.has(keyId)) {
      const given = `${this.ring.size > 1 ? 'keys given are' : 'key given is'} ${[...this.ring.keys()].join(', ')}`
      return `it names the key ${keyId}, but the ${given} (after a rotation, give the newer keys as well)`
    }
    if (!this.mayFollow(lastKeyId, keyId)) return `the key ${keyId} may not sign after the key ${lastKeyId}`
    // Decoding ignores the last character's spare bits; a changed one is still a changed file.
    return /^[\w-]{85}[AQgw]$/.test(signature) ? undefined : FORGED
  }

  /** Runs on Node's thread pool. */
  isSigned(tip: Tip): Promise<boolean> {
    return verifyInPool(null, ...this.claimOf(tip))
  }

  private claimOf(tip: Tip): [Buffer, KeyObject, Buffer] {
    return [signedText(tip), this.ring.get(tip.keyId)!, Buffer.from(tip.signature, 'base64url')]
  }
}
