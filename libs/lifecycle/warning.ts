import type { PolicyDecision } from '#protocol'

export const MAY_HAVE_RUN = 'This may already have run: the gate lost the end of its log. Check first.'

/** Approvers are shown a decision's reason, so that is where they are told. */
export function withWarning(policy: PolicyDecision): PolicyDecision {
  const reason = policy.reason?.startsWith(MAY_HAVE_RUN) ? policy.reason : [MAY_HAVE_RUN, policy.reason].join(' ')
  return { ...policy, effect: 'ask', reason: reason.trim() }
}
