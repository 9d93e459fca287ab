import type { Action } from '#protocol'

/** The agent, and the sub-agents that the request came through. */
export function chainOf({ agent, chain }: Action): string {
  return chain?.join(' > ') ?? agent
}

export function requesterOf(action: Action): string {
  return `${chainOf(action)}, for ${action.user}${action.tenant === undefined ? '' : ` (${action.tenant})`}`
}

/** The credential that the tool will be given, which is part of what a person approves. */
export function credentialOf({ connection, scopes }: Action): string | undefined {
  return connection && `${connection}${scopes ? ` (${scopes.join(', ')})` : ''}`
}
