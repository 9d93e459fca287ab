import { createPrivateKey, createPublicKey, hash, sign, verify, type KeyObject } from 'node:crypto'
import { HoldpointError } from '#protocol'

const ENDORSEMENT = 'HOLDPOINT ENDORSEMENT 1'
const PEM_BLOCK = /-----BEGIN ([A-Z0-9 ]{1,40})-----([^-]*)-----END \1-----/g

/** Public keys by id, oldest first. */
export type KeyRing = Map<string, KeyObject>

function digestOf(publicKey: KeyObject): string {
  return hash('sha256', publicKey.export({ type: 'spki', format: 'der' }))
}

export function keyIdOf(publicKey: KeyObject): string {
  return digestOf(publicKey).slice(0, 16)
}

function endorsedText(previous: KeyObject, next: KeyObject): Buffer {
  return Buffer.from(`holdpoint-key\n1\n${digestOf(previous)}\n${digestOf(next)}\n`)
}

/** What a ring gains in a rotation: the next public key, and the signature by which the present key vouches for it. */
export function successorText(privateKeyPem: string, nextKeyPem: string): string {
  const [present, next] = [createPrivateKey(privateKeyPem), createPublicKey(nextKeyPem)]
  const signature = sign(null, endorsedText(createPublicKey(present), next), present).toString('base64')
  const endorsement = [
    `-----BEGIN ${ENDORSEMENT}-----`,
    ...signature.match(/.{1,64}/g)!,
    `-----END ${ENDORSEMENT}-----`,
  ]
  return `${next.export({ type: 'spki', format: 'pem' })}${endorsement.join('\n')}\n`
}

/**
 * Only the first key is taken on trust. Each other must be endorsed by the one before it, and one that comes again is
 * passed over. So a key that was pinned long ago can be put before today's keys, and then vouches for them or fails.
 */
export function readKeyRing(pem: string): KeyRing {
  const ring: KeyRing = new Map()
  const blocks = [...pem.matchAll(PEM_BLOCK)]
  let previous: KeyObject | undefined
  for (const [index, [block, label]] of blocks.entries()) {
    if (label === ENDORSEMENT) continue
    if (label!.startsWith('HOLDPOINT'))
      throw new HoldpointError('format_unsupported', `A newer release wrote these keys: they hold a ${label}`)
    const key = publicKeyIn(block)
    const keyId = keyIdOf(key)
    if (ring.has(keyId)) continue
    const [, nextLabel, signature = ''] = blocks[index + 1] ?? []
    if (
      previous &&
      !(
        nextLabel === ENDORSEMENT &&
        verify(null, endorsedText(previous, key), previous, Buffer.from(signature, 'base64'))
      )
    ) {
      const message = `The key ${keyId} is not endorsed by the key before it, ${keyIdOf(previous)}`
      throw new HoldpointError('key_mismatch', `${message}. Give the keys of one gate, oldest first.`)
    }
    ring.set(keyId, (previous = key))
  }
  if (ring.size === 0) throw notAKey()
  return ring
}

function publicKeyIn(block: string): KeyObject {
  try {
    const key = createPublicKey(block)
    if (key.asymmetricKeyType === 'ed25519') return key
  } catch (cause) {
    throw notAKey(cause)
  }
  throw notAKey()
}

function notAKey(cause?: unknown): HoldpointError {
  const message = 'This is not a PEM public key (Ed25519, in UTF-8). Get it with `holdpoint receipts key`.'
  return new HoldpointError('key_mismatch', message, { cause })
}
