import type { RuleContext, RuleDefinition } from '#rules'

export interface Meter {
  /** Equal for limits that count together. The limit itself is no part of it, so changing that forgets nothing. */
  name: string
  per: 'user' | 'tenant' | 'agent'
  windowMs?: number
  limit: number
  amount: (context: RuleContext) => unknown
}

/** A rule's `maxCalls` and `budget`, as the same kind of thing. */
export function metersOf({ tool, meter = tool, maxCalls, budget, per = 'user', windowMs }: RuleDefinition): Meter[] {
  const limits = [
    ...(maxCalls === undefined ? [] : [{ kind: 'calls', per, windowMs, limit: maxCalls, amount: () => 1 }]),
    ...(budget ? [{ kind: 'amount', ...budget, per: budget.per ?? per, windowMs: budget.windowMs ?? windowMs }] : []),
  ]
  return limits.map(({ kind, ...rest }) => ({ name: JSON.stringify([meter, kind, rest.per, rest.windowMs]), ...rest }))
}
