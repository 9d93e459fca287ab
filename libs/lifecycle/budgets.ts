import type { Event } from './events.js'
import type { ActionState } from './state.js'

/** What one action asks of one budget. Amounts are decimal text, with at most nine places. */
export interface Charge {
  key: string
  amount: string
  limit: string
  windowMs?: number
}

/** A charge as it was made. It counts `until` then, or for ever. */
export interface Reservation extends Pick<Charge, 'key' | 'amount'> {
  until?: string
}

/** What still counts against one budget, in billionths, summed by the time at which it stops counting. */
export interface Spending {
  total: string
  parts: [until: string, billionths: string][]
}

const FOR_EVER = 'never'
/** Charges stop counting at the next of this many steps in a window. That keeps a budget's state small, and errs on the safe side. */
const STEPS_PER_WINDOW = 100

function billionths(amount: string): bigint {
  const [whole, fraction = ''] = amount.split('.')
  return BigInt(whole! + fraction.padEnd(9, '0'))
}

export function reservationOf({ key, amount, windowMs }: Charge, now: string): Reservation {
  if (windowMs === undefined) return { key, amount }
  const stepMs = Math.ceil(windowMs / STEPS_PER_WINDOW)
  return { key, amount, until: new Date(Math.ceil((Date.parse(now) + windowMs) / stepMs) * stepMs).toISOString() }
}

/** Parts are in order of time, and `never` sorts after any date. */
function current(
  { total, parts }: Spending = { total: '0', parts: [] },
  now: string,
): { total: bigint; parts: Spending['parts'] } {
  let lapsed = 0
  let sum = BigInt(total)
  for (; lapsed < parts.length && parts[lapsed]![0] <= now; lapsed++) sum -= BigInt(parts[lapsed]![1])
  return { total: sum, parts: parts.slice(lapsed) }
}

export function fits(spending: Spending | undefined, { amount, limit }: Charge, now: string): boolean {
  return current(spending, now).total + billionths(amount) <= billionths(limit)
}

export function spend(
  spending: Spending | undefined,
  { amount, until = FOR_EVER }: Reservation,
  sign: 1n | -1n,
  now: string,
): Spending {
  const { total, parts } = current(spending, now)
  const index = parts.findLastIndex(([time]) => time <= until)
  const held = parts[index]?.[0] === until ? BigInt(parts[index][1]) : undefined
  // A charge that has stopped counting has nothing left to release.
  const wanted = sign * billionths(amount)
  const change = -wanted > (held ?? 0n) ? -(held ?? 0n) : wanted
  if (held !== undefined) parts[index] = [until, String(held + change)]
  else if (change > 0n) parts.splice(index + 1, 0, [until, String(change)])
  return { total: String(total + change), parts }
}

/** An action that has ended without its tool being started gives back what it reserved. */
export function release({ reserved, status, execution }: ActionState): Event | undefined {
  const hasEnded = status === 'denied' || status === 'expired' || status === 'cancelled' || status === 'failed'
  return reserved && hasEnded && !execution?.started
    ? { type: 'budget.released', data: { charges: reserved } }
    : undefined
}
