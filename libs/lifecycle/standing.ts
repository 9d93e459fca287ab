import type { StandingRequest } from '#protocol'
import type { CommandOf, Ruling } from './commands.js'
import type { Ballot } from './events.js'
import { later, type ActionState } from './state.js'

/** Until when the standing approval that was given on this action can still be used. */
export function standsUntil({ standing }: ActionState): string | undefined {
  return standing && standing.revokedBy === undefined && standing.uses < standing.maxUses
    ? standing.expiresAt
    : undefined
}

/** With an approval, lets later requests of the same kind through, within what the rule permits. */
export function grantStanding(
  { approval }: ActionState,
  ballot: Ballot,
  request: StandingRequest,
  now: string,
): Ruling {
  const refuse = (message: string): Ruling => ({ refusal: { code: 'invalid_request', message } })
  const terms = approval!.standing
  const { forMs, maxUses, upTo = {} } = request
  if (!terms) return { refusal: { code: 'forbidden', message: "This action's rule permits no standing approval" } }
  if (ballot.decision !== 'approved') return refuse('Only an approval can be standing')
  if (forMs > terms.maxMs) return refuse(`The rule permits a standing approval for at most ${terms.maxMs} ms`)
  if (maxUses > terms.maxUses) return refuse(`The rule permits at most ${terms.maxUses} uses`)
  if (Object.keys(upTo).length !== terms.upTo.length || !terms.upTo.every((field) => Object.hasOwn(upTo, field))) {
    return refuse(`upTo must give a ceiling for exactly these fields: ${terms.upTo.join(', ') || 'none'}`)
  }
  return {
    events: [{ type: 'standing.granted', data: { by: ballot.approver, expiresAt: later(now, forMs), maxUses, upTo } }],
  }
}

/** Whether the grant covers a request with these amounts. All else about the two is the same, or their keys would differ. */
export function covers(grantor: ActionState, amounts: Record<string, number | undefined>, now: string): boolean {
  const until = standsUntil(grantor)
  if (until === undefined || now >= until) return false
  return Object.entries(grantor.standing!.upTo).every(([field, ceiling]) => {
    const amount = amounts[field]
    return typeof amount === 'number' && amount >= 0 && amount <= ceiling
  })
}

export function revoke({ standing, actionId }: ActionState, { viewer }: CommandOf<'revoke'>): Ruling {
  if (!standing) return { refusal: { code: 'not_found', message: `No standing approval was given on ${actionId}` } }
  if (standing.revokedBy !== undefined) return {}
  return { events: [{ type: 'standing.revoked', data: { by: viewer.name, tokenId: viewer.tokenId } }] }
}
