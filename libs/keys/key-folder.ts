import { generateKeyPairSync, hash, randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { HoldpointError, messageOf } from '#protocol'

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
type KeyFile = `${(typeof secretNames)[number]}.key` | 'signing.pem' | 'signing.pub.pem' | 'login.pem'

const FORMAT = 1
const MANIFEST = 'manifest.json'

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
    const key = this.readFile(file)
    if (fingerprint(key) === this.manifest().fingerprints[file]) return key
    const message = `${join(this.path, file)} is not the key that belongs to this set. Restore it from your backup.`
    throw new HoldpointError('key_mismatch', message)
  }

  /** Tells this set of keys from any other. */
  get id(): string {
    return this.manifest().fingerprints['data.key']!
  }

  private manifest(): Manifest {
    const text = this.readFile(MANIFEST)
    let manifest: Manifest
    try {
      manifest = JSON.parse(text) as Manifest
    } catch (cause) {
      throw new HoldpointError(
        'key_mismatch',
        `${join(this.path, MANIFEST)} is damaged. Restore it from your backup.`,
        { cause },
      )
    }
    if (manifest.format === FORMAT) return manifest
    throw new HoldpointError(
      'format_unsupported',
      `The keys in ${this.path} have format ${manifest.format}; this release reads ${FORMAT}`,
    )
  }

  private readFile(file: string): string {
    try {
      return readFileSync(join(this.path, file), 'utf8').trim()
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
