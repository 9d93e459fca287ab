import type { Effect, PolicyDecision } from '#protocol'
import { failureOf, strictly, type OnFailure } from './failures.js'
import type { RuleContext, RuleDefinition } from './types.js'
import { withinTime } from './within-time.js'

export interface NumberedRule extends RuleDefinition {
  /** From 1, as people count. */
  position: number
}

export interface Match {
  verdict: Omit<PolicyDecision, 'policyVersion'>
  /** Absent when the fallback applied, or a rule failed. */
  rule?: NumberedRule
}

export function ruleFailed(position: number, cause: unknown, onFailure: OnFailure): Match {
  const reason = `Rule ${position} ${failureOf(cause)}`
  onFailure(reason, cause)
  return { verdict: { effect: 'deny', rule: position, reason, code: 'policy_failed' } }
}

/** The first of a tool's rules that matches wins. One that fails denies: skipping it could let a later rule allow. */
export async function firstMatch(
  rules: NumberedRule[],
  context: RuleContext,
  { fallback, timeoutMs, onFailure }: { fallback: Effect; timeoutMs: number; onFailure: OnFailure },
): Promise<Match> {
  const deadline = Date.now() + timeoutMs
  for (const rule of rules) {
    const { when, effect, position, reason } = rule
    try {
      const answer = when ? when(context) : true
      const settled =
        typeof answer === 'boolean' ? answer : await withinTime(answer, Math.max(0, deadline - Date.now()))
      if (!strictly(settled)) continue
    } catch (cause) {
      return ruleFailed(position, cause, onFailure)
    }
    return { verdict: { effect, rule: position, reason }, rule }
  }
  return { verdict: { effect: fallback, reason: 'No rule matches' } }
}

const strictness = { allow: 0, ask: 1, deny: 2 }

export function isStricter(a: Effect, b: Effect): boolean {
  return strictness[a] > strictness[b]
}
