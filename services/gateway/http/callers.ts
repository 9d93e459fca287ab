import { Injectable } from '@nestjs/common'
import { LRUCache } from 'lru-cache'
import { DEFAULT_TIMEOUT_MS, limits, operations, type OperationName, type TokenClaims, type WireCall } from '#protocol'
import { Caller } from '#nats'
import { Runtime } from '#service'
import { countRefusal } from '#telemetry'
import { carriedQuotas, overloaded, partyOf, Shares } from '#transport'
import { Waits } from './draining.js'

const IDLE_CALLERS_KEPT = 1000

/** The gateway calls on behalf of each token under that token's own subjects, packing its requests as the SDK would. */
@Injectable()
export class Callers {
  readonly waits = new Waits()
  /** A call counts until it is answered or its time is up, even if whoever asked has hung up. */
  private readonly calls = new Shares(carriedQuotas)
  private readonly polls = new Shares()
  private readonly busy = new Map<string, Caller>()
  private readonly idle = new LRUCache<string, Caller>({
    max: IDLE_CALLERS_KEPT,
    dispose: (caller, _tokenId, reason) => reason === 'evict' && caller.close(),
  })

  constructor(private readonly runtime: Runtime) {
    runtime.revocations.onRevoked((tokenId) => this.busy.get(tokenId)?.close())
  }

  /** For a request from outside. The inbox's own calls are left for the service to refuse. */
  assertRoom(party: string, operation: OperationName): void {
    if (this.sharesOf(operation).hasRoom(party)) return
    countRefusal(operation, 'overloaded')
    throw overloaded
  }

  call(claims: TokenClaims, operation: OperationName, call: Partial<WireCall>): Promise<unknown> {
    if (waitOf(operation, call.data) === 0) return this.send(claims, operation, call)
    return this.waits.run(
      () => this.send(claims, operation, call),
      () => this.send(claims, operation, { data: { ...(call.data as object), waitMs: 0 } }),
    )
  }

  private async send(
    claims: TokenClaims,
    operation: OperationName,
    { id, data, timeoutMs }: Partial<WireCall>,
  ): Promise<unknown> {
    const { tokenId } = claims
    const { revocations } = this.runtime
    revocations.refuseKnown(tokenId)
    const party = partyOf(claims)
    const json = JSON.stringify(data)
    this.sharesOf(operation).enter(party, json.length)
    const caller = this.busy.get(tokenId) ?? this.idle.get(tokenId) ?? new Caller(this.runtime.bus, claims)
    this.busy.set(tokenId, caller)
    this.idle.delete(tokenId)
    try {
      return await caller.call(operation, json, timeoutMs ?? DEFAULT_TIMEOUT_MS + waitOf(operation, data), id)
    } catch (error) {
      // A revocation closes the token's caller, which ends its long polls.
      revocations.refuseKnown(tokenId)
      throw error
    } finally {
      this.sharesOf(operation).leave(party, json.length)
      if (caller.isIdle && this.busy.delete(tokenId)) this.idle.set(tokenId, caller)
    }
  }

  private sharesOf(operation: OperationName): Shares {
    return operations[operation].waits ? this.polls : this.calls
  }

  close(): void {
    for (const caller of [...this.busy.values(), ...this.idle.values()]) caller.close()
  }
}

/** The data is not yet validated; a wrong `waitMs` is refused further on. */
function waitOf(operation: OperationName, data: unknown): number {
  const waitMs = operations[operation].waits ? Number((data as { waitMs?: unknown } | null)?.waitMs) : 0
  return waitMs > 0 ? Math.min(waitMs, limits.waitMs) : 0
}
