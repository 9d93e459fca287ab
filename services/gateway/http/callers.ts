import { LRUCache } from 'lru-cache'
import { Caller, type Bus } from '#nats'
import type { TokenClaims } from '#protocol'

const IDLE_CALLERS_KEPT = 1000

/** The gateway calls on behalf of each token under that token's own subjects, packing its requests as the SDK would. */
export class Callers {
  private readonly busy = new Map<string, Caller>()
  private readonly idle = new LRUCache<string, Caller>({
    max: IDLE_CALLERS_KEPT,
    dispose: (caller, _tokenId, reason) => reason === 'evict' && caller.close(),
  })

  constructor(private readonly bus: Bus) {}

  async call(claims: TokenClaims, ...call: Parameters<Caller['call']>): Promise<unknown> {
    const { tokenId } = claims
    const caller = this.busy.get(tokenId) ?? this.idle.get(tokenId) ?? new Caller(this.bus, claims)
    this.busy.set(tokenId, caller)
    this.idle.delete(tokenId)
    try {
      return await caller.call(...call)
    } finally {
      if (caller.isIdle && this.busy.delete(tokenId)) this.idle.set(tokenId, caller)
    }
  }

  close(): void {
    for (const caller of [...this.busy.values(), ...this.idle.values()]) caller.close()
  }
}
