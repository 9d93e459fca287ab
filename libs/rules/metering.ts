import type { RuleContext } from './types.js'

export interface Metering {
  /** Whose calls count together. Default `user`, within a tenant. */
  per?: 'user' | 'tenant' | 'agent'
  /** How long a call counts. Default: for ever. */
  windowMs?: number
}

export interface Budget<Input> extends Metering {
  limit: number
  /** What one call costs: a finite number, 0 or more. It is kept on the receipt, in the clear. */
  amount: (context: RuleContext<Input>) => number
}

/** Limits on an allow rule. A call past one becomes an ask. */
export interface MeterOptions<Input> extends Metering {
  maxCalls?: number
  budget?: Budget<Input>
  /** Rules of one name count together. Default: the rule's tool pattern. */
  meter?: string
}
