import { contextOf, metersOf, type Judgement, type Subject } from '#config'
import type { Charge } from '#lifecycle'
import { HoldpointError, indexKeyOf } from '#protocol'
import type { Vault } from '#keys'
import type { NumberedRule } from '#rules'

// It works from the shortest decimal that names the number, so 0.1 is exactly one tenth.
const decimal = new Intl.NumberFormat('en', { useGrouping: false, maximumFractionDigits: 9, signDisplay: 'never' })

function decimalOf(amount: unknown): string {
  if (typeof amount === 'number' && Number.isFinite(amount) && amount >= 0)
    return Number.isSafeInteger(amount) ? String(amount) : decimal.format(amount)
  // A promise is a mistake too, and its rejection must not end the process.
  Promise.resolve(amount).catch(() => undefined)
  throw new HoldpointError('policy_failed', 'has a budget whose amount is negative, or not a finite number')
}

/** What a call costs against each of the rule's limits. Throws if the budget's `amount` does, or gives nonsense. */
export function chargesOf(rule: NumberedRule, subject: Subject, stream: string, vault: Vault): Charge[] {
  const { agent, tenant, user } = subject
  const owners = { user: [tenant, user], tenant: [tenant], agent: [agent] }
  return metersOf(rule).map(({ name, per, windowMs, limit, amount }) => ({
    key: indexKeyOf(stream, vault.name('budget', name, owners[per])),
    amount: decimalOf(amount(contextOf(subject))),
    limit: decimalOf(limit),
    windowMs,
  }))
}

export function isLimited(rule: NumberedRule | undefined): rule is NumberedRule {
  return rule?.effect === 'allow' && (rule.maxCalls !== undefined || rule.budget !== undefined)
}

/** What a call earns that matches a rule with limits, and is not counted against them. */
export function askInstead(rule: NumberedRule, reason: string, policyVersion: string): Judgement {
  return { policy: { effect: 'ask', rule: rule.position, reason, policyVersion }, asking: rule }
}
