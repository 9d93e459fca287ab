import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { TOKEN_ID, type TokenClaims, type TokenEntry } from '#protocol'
import type { KeyFolder } from './key-folder.js'

const FORMAT = 1

/** A note of each token that was made from these keys, kept beside them since no gate need be running. It holds no secret. */
export class IssuedTokens {
  private readonly path: string

  constructor(keys: KeyFolder) {
    this.path = join(dirname(keys.path), 'tokens')
  }

  add(claims: TokenClaims): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 })
    const text = JSON.stringify({ format: FORMAT, ...claims, issuedAt: new Date().toISOString() })
    writeFileSync(join(this.path, claims.tokenId), `${text}\n`, { mode: 0o600, flush: true })
  }

  ids(): string[] {
    return existsSync(this.path) ? readdirSync(this.path).filter((name) => TOKEN_ID.test(name)) : []
  }

  /** A damaged note still shows that the token was issued, and must not stand in the way of revoking it. */
  async get(tokenId: string): Promise<TokenEntry | undefined> {
    const file = join(this.path, tokenId)
    if (!existsSync(file)) return undefined
    try {
      const { role, name, tenant, issuedAt } = JSON.parse(await readFile(file, 'utf8')) as TokenEntry
      return { tokenId, role, name, tenant, issuedAt }
    } catch {
      return { tokenId }
    }
  }
}
