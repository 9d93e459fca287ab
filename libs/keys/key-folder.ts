import { generateKeyPairSync, hash, randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { HoldpointError, messageOf } from '#protocol'
import { readKeyRing, Signer, successorText } from '#receipts'
import { writeWhole } from './write-whole.js'

export const serviceNames = ['gateway', 'policy', 'approval-broker', 'capability-executor', 'action-ledger'] as const
export type ServiceName = (typeof serviceNames)[number]

const secretNames = [
  'data',
  'ledger',
  'tokens',
  'jetstream',
  'nats-login',
  ...serviceNames.map((name) => `nats-${name}` as const),
] as const
export type KeyFile = `${(typeof secretNames)[number]}.key` | 'signing.pem' | 'signing.pub.pem' | 'login.pem'

const FORMAT = 1
export const MANIFEST = 'manifest.json'
/** The new signing key, for as long as a rotation is unfinished. */
const NEXT = 'signing.next.pem'

interface Manifest {
  format: number
  fingerprints: Record<string, string>
}

/** One file for each key, so that a deployment can give each service only its own. */
export class KeyFolder {
  constructor(readonly path: string) {}

  get exists(): boolean {
    return existsSync(this.path)
  }

  /** Writes a whole new set, or nothing. It never replaces a key. */
  create(): void {
    const signing = newKeyPair()
    const keys: Record<string, string> = {
      ...Object.fromEntries(secretNames.map((name) => [`${name}.key`, `${randomBytes(32).toString('hex')}\n`])),
      'signing.pem': signing.privateKey,
      'signing.pub.pem': signing.publicKey,
      'login.pem': newKeyPair().privateKey,
    }
    const fingerprints = Object.fromEntries(Object.entries(keys).map(([file, key]) => [file, fingerprint(key)]))
    const files = { ...keys, [MANIFEST]: `${JSON.stringify({ format: FORMAT, fingerprints }, null, 2)}\n` }

    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 })
    const draft = mkdtempSync(`${this.path}-`)
    try {
      for (const [file, text] of Object.entries(files))
        writeFileSync(join(draft, file), text, { mode: 0o600, flush: true })
      renameSync(draft, this.path)
    } finally {
      rmSync(draft, { recursive: true, force: true })
    }
  }

  read(file: KeyFile): string {
    const text = this.readFile(file)
    const key = file === 'signing.pem' && this.isHalfRotated ? this.readFile(NEXT) : text
    if (this.belongs(file, key)) return key
    const message = `${this.pathOf(file)} is not the key that belongs to this set. Restore it from your backup.`
    throw new HoldpointError('key_mismatch', message)
  }

  /**
   * Replaces the signing key, and gives the ids of all that there have been. It takes effect in one rename, that of the
   * public keys, so the folder works wherever a crash stops it, and the next call finishes the same rotation.
   */
  rotate(): string[] {
    const [signing, ring, next] = [this.pathOf('signing.pem'), this.pathOf('signing.pub.pem'), this.pathOf(NEXT)]
    const present = this.read('signing.pem')
    if (!this.isHalfRotated) {
      if (!existsSync(next)) writeWhole(next, newKeyPair().privateKey, { like: signing, exclusive: true })
      const keys = `${this.read('signing.pub.pem')}\n${successorText(present, this.readFile(NEXT))}`
      writeWhole(ring, keys, { like: ring })
    }
    renameSync(next, signing)
    return [...readKeyRing(this.read('signing.pub.pem')).keys()]
  }

  /** Tells this set of keys from any other. */
  get id(): string {
    return this.manifest().fingerprints['data.key']!
  }

  /** The manifest vouches for the first public key, each of those for the next, and the last for the private key. */
  private belongs(file: KeyFile, key: string): boolean {
    if (file === 'signing.pem') return this.isNewest(key)
    const isRing = file === 'signing.pub.pem'
    const first = isRing ? key.split(/(?=-----BEGIN)/)[0]! : key
    return fingerprint(first) === this.manifest().fingerprints[file] && (!isRing || readKeyRing(key).size > 0)
  }

  private get isHalfRotated(): boolean {
    return existsSync(this.pathOf(NEXT)) && this.isNewest(this.readFile(NEXT))
  }

  private isNewest(privateKeyPem: string): boolean {
    const newest = [...readKeyRing(this.read('signing.pub.pem')).keys()].at(-1)
    try {
      return new Signer(privateKeyPem).keyId === newest
    } catch {
      return false
    }
  }

  private manifest(): Manifest {
    const text = this.readFile(MANIFEST)
    let manifest: Manifest
    try {
      manifest = JSON.parse(text) as Manifest
    } catch (cause) {
      throw new HoldpointError('key_mismatch', `${this.pathOf(MANIFEST)} is damaged. Restore it from your backup.`, {
        cause,
      })
    }
    if (manifest.format === FORMAT) return manifest
    throw new HoldpointError(
      'format_unsupported',
      `The keys in ${this.path} have format ${manifest.format}; this release reads ${FORMAT}`,
    )
  }

  private pathOf(file: string): string {
    return join(this.path, file)
  }

  private readFile(file: string): string {
    try {
      return readFileSync(this.pathOf(file), 'utf8').trim()
    } catch (cause) {
      const remedy = this.exists
        ? 'Restore it from your backup.'
        : 'Run `holdpoint up` or `holdpoint keys init`, or pass --data.'
      throw new HoldpointError('key_missing', `Cannot read the key file ${file} (${messageOf(cause)}). ${remedy}`, {
        cause,
      })
    }
  }
}

function newKeyPair(): { publicKey: string; privateKey: string } {
  return generateKeyPairSync('ed25519', {
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  })
}

/** White space does not count, so a key survives an editor or a secret store that changes line ends. */
function fingerprint(key: string): string {
  return hash('sha256', `holdpoint fingerprint ${key.replace(/\s/g, '')}`).slice(0, 16)
}
