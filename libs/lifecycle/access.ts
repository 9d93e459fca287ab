import type { Principal } from '#protocol'
import type { ActionState } from './state.js'

/** Someone who may be an approver, as the configuration describes them today. */
export interface Person {
  name: string
  /** What else an agent may call them: their email address, or their id at Slack or the identity provider. */
  aliases?: string[]
  groups?: string[]
  /** Only someone in the configuration can be named by a rule, or decide where a rule names nobody. */
  isListed?: true
  /** Absent when they may decide for any tenant. */
  tenants?: string[]
}

export interface Viewer extends Principal {
  /** Set for the role `approver`. */
  person?: Person
}

export const ANY_APPROVER = '*'

/** Among a person's tenants, this stands for the actions that have none. */
export const NO_TENANT = ''

function ownBadge(user: string): string {
  return `requester:${user.trim().toLowerCase()}`
}

function ownBadges({ name, aliases = [] }: Person): string[] {
  return [name, ...aliases].map(ownBadge)
}

/** A person is among an action's approvers when one of their badges is in its audience. SQL matches the same two lists. */
export function badgesOf(person: Person): string[] {
  return [...(person.isListed ? [ANY_APPROVER, person.name] : []), ...(person.groups ?? []), ...ownBadges(person)]
}

export function audienceOf({ approval, plan, status }: ActionState): string[] {
  // Nobody was asked about an action that policy allowed, but somebody must notice if its outcome is unknown.
  if (!approval) return status === 'unknown' ? [ANY_APPROVER] : []
  return approval.approvers?.map((name) => (name === 'requester' ? ownBadge(plan.user) : name)) ?? [ANY_APPROVER]
}

/** The badges that leave someone in the audience with no vote to give: the requester's, and those of who has voted. */
export function barredFrom({ status, approval, plan }: ActionState): string[] {
  if (status !== 'pending_approval') return []
  const voted = approval!.votes.map(({ approver }) => ownBadge(approver))
  return approval!.approvers?.includes('requester') ? voted : [ownBadge(plan.user), ...voted]
}

function isAsked(person: Person, action: ActionState): boolean {
  if (person.tenants?.includes(action.plan.tenant ?? NO_TENANT) === false) return false
  const audience = audienceOf(action)
  return badgesOf(person).some((badge) => audience.includes(badge))
}

export function whyNoVote(person: Person, action: ActionState): string | undefined {
  if (!action.approval || !isAsked(person, action)) return `${person.name} is not among this action's approvers`
  const isRequester = ownBadges(person).includes(ownBadge(action.plan.user))
  if (isRequester && !action.approval?.approvers?.includes('requester')) {
    return `${person.name} requested this action, so someone else must decide it`
  }
  return undefined
}

export function isWithinTenant(boundTo: string | undefined, action: ActionState): boolean {
  return boundTo === undefined || boundTo === action.plan.tenant
}

export function maySee(viewer: Viewer, action: ActionState): boolean {
  if (!isWithinTenant(viewer.tenant, action)) return false
  if (viewer.role === 'agent') return viewer.name === action.plan.agent
  return viewer.role !== 'approver' || (viewer.person !== undefined && isAsked(viewer.person, action))
}
