import { createHmac, createSecretKey, hkdfSync, timingSafeEqual, type KeyObject } from 'node:crypto'

/** One key for one purpose, so that a MAC made for one can never pass for another. */
export function deriveKey(secret: string, purpose: string): KeyObject {
  return createSecretKey(Buffer.from(hkdfSync('sha256', secret, '', `holdpoint ${purpose}`, 32)))
}

export function mac(key: KeyObject, text: string, encoding: 'hex' | 'base64url' = 'base64url'): string {
  return createHmac('sha256', key).update(text).digest(encoding)
}

export function isSame(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)]
  return a.length === b.length && timingSafeEqual(a, b)
}
