import { HoldpointError, type Sender } from '#protocol'

const MB = 1024 * 1024

interface Load {
  calls: number
  bytes: number
}

export interface Quotas {
  each: Load
  /** Past this in all, each party is left only with the reserve. */
  all: Load
  reserve: Load
}

const publicQuotas: Quotas = {
  each: { calls: 20_000, bytes: 128 * MB },
  all: { calls: 50_000, bytes: 256 * MB },
  reserve: { calls: 256, bytes: 2 * MB },
}

/** A gateway repeats each call that it carries until it is answered, so a backlog there costs far more. */
export const carriedQuotas: Quotas = { ...publicQuotas, each: { ...publicQuotas.each, calls: 4000 } }

/** A service carries the calls of many parties, which have each been held to their own share. */
const perService = { calls: 100_000, bytes: 256 * MB }
export const serviceQuotas: Quotas = { each: perService, all: perService, reserve: perService }

/** One object for every refusal, since a flood brings too many to make a stack trace for each. */
export const overloaded = new HoldpointError(
  'overloaded',
  'The gate has too many calls of this sender in hand, and did nothing with this one. Try again shortly.',
)

/** Whom the gate is fair to. More tokens or connections under one name get no more than one does. */
export function partyOf({ role, name, tenant = '' }: Sender): string {
  return `${role}\n${name}\n${tenant}`
}

function isUnder(load: Load, limit: Load): boolean {
  return load.calls < limit.calls && load.bytes < limit.bytes
}

/** How much each party has in hand. */
export class Shares {
  private readonly loads = new Map<string, Load>()
  private readonly total: Load = { calls: 0, bytes: 0 }

  constructor(private readonly quotas = publicQuotas) {}

  /** Asked once for a whole message or request, so a share can be passed by that much. */
  hasRoom(party: string): boolean {
    const load = this.loads.get(party)
    const { each, all, reserve } = this.quotas
    return !load || isUnder(load, isUnder(this.total, all) ? each : reserve)
  }

  enter(party: string, bytes: number): void {
    this.add(party, 1, bytes)
  }

  leave(party: string, bytes: number): void {
    this.add(party, -1, -bytes)
  }

  private add(party: string, calls: number, bytes: number): void {
    const load = this.loads.getOrInsert(party, { calls: 0, bytes: 0 })
    load.calls += calls
    load.bytes += bytes
    this.total.calls += calls
    this.total.bytes += bytes
    if (load.calls === 0) this.loads.delete(party)
  }
}
