import { createCipheriv, createDecipheriv, createHmac, randomBytes, type KeyObject } from 'node:crypto'
import { HoldpointError } from '#protocol'
import { deriveKey, mac } from './mac.js'

const FORMAT = '1.'
const IV_BYTES = 12
const TAG_BYTES = 16

let randomness = Buffer.alloc(0)

/** Drawn in bulk, since a draw costs as much as the encryption. No byte is handed out twice. */
function freshIv(): Buffer {
  if (randomness.length < IV_BYTES) randomness = randomBytes(256 * IV_BYTES)
  const iv = randomness.subarray(0, IV_BYTES)
  randomness = randomness.subarray(IV_BYTES)
  return iv
}

function unopened(owner: string, cause?: unknown): HoldpointError {
  return new HoldpointError('key_mismatch', `The data key does not open what is stored for ${owner}`, { cause })
}

/** Everything that the data key does: it encrypts what must stay private, and names actions. */
export class Vault {
  private readonly sealing: KeyObject
  private readonly naming: KeyObject

  constructor(secret: string) {
    this.sealing = deriveKey(secret, 'sealing')
    this.naming = deriveKey(secret, 'naming')
  }

  /** AES-256-GCM under a key of the owner's own, so sealed text cannot be moved to another action. */
  seal(owner: string, text: string): string
  seal(owner: string, text: string | undefined): string | undefined
  seal(owner: string, text: string | undefined): string | undefined {
    if (text === undefined) return undefined
    return FORMAT + this.sealBytes(owner, text).toString('base64url')
  }

  sealBytes(owner: string, plain: Uint8Array | string): Buffer {
    const iv = freshIv()
    const cipher = createCipheriv('aes-256-gcm', this.keyFor(owner), iv)
    return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()])
  }

  open(owner: string, sealed: string): string
  open(owner: string, sealed: string | undefined): string | undefined
  open(owner: string, sealed: string | undefined): string | undefined {
    if (sealed === undefined) return undefined
    if (!sealed.startsWith(FORMAT)) throw new HoldpointError('format_unsupported', 'A newer release sealed this data')
    const encoded = sealed.slice(FORMAT.length)
    const bytes = Buffer.from(encoded, 'base64url')
    // Decoding passes over stray characters and spare bits, and text that has those has still been changed.
    if (bytes.toString('base64url') !== encoded) throw unopened(owner)
    return this.openBytes(owner, bytes).toString()
  }

  openBytes(owner: string, bytes: Uint8Array): Buffer {
    try {
      const iv = bytes.subarray(0, IV_BYTES)
      const decipher = createDecipheriv('aes-256-gcm', this.keyFor(owner), iv, { authTagLength: TAG_BYTES })
      const plain = decipher.setAuthTag(bytes.subarray(-TAG_BYTES)).update(bytes.subarray(IV_BYTES, -TAG_BYTES))
      decipher.final()
      return plain
    } catch (cause) {
      throw unopened(owner, cause)
    }
  }

  /** 96 bits that stand for `parts` and reveal nothing of them. */
  name(...parts: unknown[]): string {
    return mac(this.naming, JSON.stringify(parts), 'hex').slice(0, 24)
  }

  private keyFor(owner: string): Buffer {
    return createHmac('sha256', this.sealing).update(owner).digest()
  }
}
