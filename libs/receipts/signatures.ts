import { createPrivateKey, createPublicKey, hash, sign, verify, type KeyObject } from 'node:crypto'
import { HoldpointError, type Seal, type Tip } from '#protocol'
import { FORMAT, signedText, type Link } from './format.js'

function keyIdOf(publicKey: KeyObject): string {
  return hash('sha256', publicKey.export({ type: 'spki', format: 'der' })).slice(0, 16)
}

export class Signer {
  private readonly key: KeyObject
  private readonly keyId: string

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

export class TipChecker {
  readonly keyId: string
  private readonly key: KeyObject

  constructor(publicKeyPem: string) {
    try {
      this.key = createPublicKey(publicKeyPem.trim())
    } catch (cause) {
      throw new HoldpointError('key_mismatch', 'This is not a PEM public key. Get it with `holdpoint receipts key`.', {
        cause,
      })
    }
    this.keyId = keyIdOf(this.key)
  }

  /** What is wrong with a signed tip, if anything. */
  faultOf(tip: Tip): string | undefined {
    if (tip.format !== FORMAT) return `it has format ${tip.format}, and this release reads format ${FORMAT}`
    if (tip.keyId !== this.keyId) return `it names the key ${tip.keyId}, but the key given is ${this.keyId}`
    const signature = Buffer.from(tip.signature, 'base64url')
    // Decoding ignores the last character's spare bits; a changed one is still a changed file.
    const isGenuine =
      signature.toString('base64url') === tip.signature && verify(null, signedText(tip), this.key, signature)
    return isGenuine ? undefined : 'its signature does not match'
  }
}
