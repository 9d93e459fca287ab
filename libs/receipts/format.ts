import { hash } from 'node:crypto'
import type { Receipt, Tip } from '#protocol'

/** The version of the receipt format, which `docs/receipts.md` describes. */
export const FORMAT = 1

/** A place in one chain. */
export interface Link {
  seq: number
  hash: string
  /** The key that last signed the chain, where that is known. No older one may sign after it. */
  keyId?: string
}

export const GENESIS: Link = { seq: 0, hash: '0'.repeat(64) }

/** A receipt's bytes are its line up to the last of these. */
export const HASH_FIELD = ',"hash":"'

const pair = Buffer.alloc(64)

export function nextHash(previous: string, receipt: string): string {
  return hashAfter(previous, hash('sha256', receipt, 'binary'), 'binary')
}

/** The next hash, from only the SHA-256 of the receipt's bytes. */
export function hashAfter(previous: string, digest: string, encoding: 'hex' | 'binary'): string {
  pair.write(previous, 0, 'hex')
  pair.write(digest, 32, encoding)
  return hash('sha256', pair)
}

export function signedText({ format, stream, seq, hash, keyId }: Omit<Tip, 'signature'>): Buffer {
  return Buffer.from(`holdpoint-receipts\n${format}\n${stream}\n${seq}\n${hash}\n${keyId}\n`)
}

/** A commit is JSON Lines, exactly as it is exported. */
export function linesOf(commit: string): string[] {
  return commit.trimEnd().split('\n')
}

/** The tip that a commit claims, unchecked. */
export function tipOf(commit: string): Tip {
  const { stream, seq, hash, seal } = JSON.parse(
    commit.slice(commit.lastIndexOf('\n', commit.length - 2) + 1),
  ) as Receipt
  return { stream, seq, hash, ...seal! }
}
