import { Injectable, type OnModuleInit } from '@nestjs/common'
import { LRUCache } from 'lru-cache'
import { IssuedTokens } from '#keys'
import { KeyValue } from '#nats'
import {
  limits,
  LOCAL_ID_PREFIX,
  messageOf,
  TOKEN_ID,
  type Page,
  type Principal,
  type TokenClaims,
  type TokenEntry,
} from '#protocol'
import { Runtime } from '#service'
import { revocationStream, revocationSubject, tokenBucket } from '#topology'
import { badCursor } from '../reading/cursor.js'

const FORMAT = 1
const NOTED_KEPT = 100_000

/** What is known of each token: that it was issued from this data folder, has been used, or is revoked. */
@Injectable()
export class Register implements OnModuleInit {
  private readonly issued: IssuedTokens
  private readonly noted = new LRUCache<string, true>({ maxSize: NOTED_KEPT, sizeCalculation: () => 1 })
  private readonly writing = new Set<Promise<unknown>>()
  private used!: KeyValue

  constructor(private readonly runtime: Runtime) {
    this.issued = new IssuedTokens(runtime.keys)
  }

  async onModuleInit(): Promise<void> {
    this.used = await KeyValue.open(this.runtime.jetStream, tokenBucket)
  }

  /** Holds up no request. If the write fails, the token's next use tries again. */
  noteUse(claims: TokenClaims): void {
    const { tokenId } = claims
    if (this.noted.has(tokenId) || tokenId.startsWith(LOCAL_ID_PREFIX)) return
    this.noted.set(tokenId, true)
    const write = this.used
      .create(tokenId, JSON.stringify({ format: FORMAT, ...claims, firstUsedAt: new Date().toISOString() }))
      .catch((error: unknown) => (this.noted.delete(tokenId), this.runtime.log.warn(messageOf(error))))
      .finally(() => this.writing.delete(write))
    this.writing.add(write)
  }

  /** The first revocation of a token is the one that is kept. */
  async revoke(tokenId: string, { name, tokenId: byTokenId }: Principal): Promise<void> {
    const text = JSON.stringify({ format: FORMAT, revokedAt: new Date().toISOString(), revokedBy: name, byTokenId })
    if (await this.runtime.jetStream.appendOnce(revocationSubject(tokenId), Buffer.from(text)))
      this.runtime.log.info({ tokenId, by: name, byTokenId }, 'A token was revoked')
  }

  async find(tokenId: string): Promise<TokenEntry | undefined> {
    await Promise.all(this.writing)
    const [issued, used, revoked] = await Promise.all([
      this.issued.get(tokenId),
      this.used.get(tokenId),
      this.runtime.jetStream.lastOn(revocationStream.name, revocationSubject(tokenId)),
    ])
    if (!issued && !used && !revoked) return undefined
    const stored = [used, revoked && Buffer.from(revoked.bytes).toString()].map(
      (text = '{}') => JSON.parse(text) as object,
    )
    const { role, name, tenant, issuedAt, firstUsedAt, revokedAt, revokedBy } = Object.assign(
      {},
      issued,
      ...stored,
    ) as TokenEntry
    return { tokenId, role, name, tenant, issuedAt, firstUsedAt, revokedAt, revokedBy }
  }

  /** In the order of their ids. */
  async page(after = ''): Promise<Page<TokenEntry>> {
    if (after && !TOKEN_ID.test(after)) throw badCursor()
    await Promise.all(this.writing)
    const { jetStream } = this.runtime
    const subjects = await Promise.all([
      jetStream.subjectsOf(`KV_${tokenBucket.name}`, `$KV.${tokenBucket.name}.*`),
      jetStream.subjectsOf(revocationStream.name, revocationSubject('*')),
    ])
    const stored = subjects.flatMap((each) => [...each]).map((subject) => subject.split('.').at(-1)!)
    const rest = [...new Set([...this.issued.ids(), ...stored])].filter((tokenId) => tokenId > after).sort()
    const ids = rest.slice(0, limits.pageSize)
    const items = await Promise.all(ids.map(async (tokenId) => (await this.find(tokenId)) ?? { tokenId }))
    return { items, nextCursor: rest.length > ids.length ? ids.at(-1)! : null }
  }
}
