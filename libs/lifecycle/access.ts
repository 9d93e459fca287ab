import type { Principal } from '#protocol'
import type { ActionState } from './state.js'

/** Someone who may be an approver, as the configuration describes them today. */
export interface Person {
  name: string
  email?: string
  /** Absent for someone who is not a configured approver, and so can decide only their own requests. */
  groups?: string[]
  /** Absent when they may decide for any tenant. */
  tenants?: string[]
}

export interface Viewer extends Principal {
  /** Set for the role `approver`. */
  person?: Person
}

const ANY_APPROVER = '*'

function ownBadge(user: string): string {
  return `requester:${user.trim().toLowerCase()}`
}

function ownBadges({ name, email }: Person): string[] {
  return email === undefined ? [ownBadge(name)] : [ownBadge(name), ownBadge(email)]
}

/** A person is among an action's approvers when one of their badges is in its audience. SQL matches the same two lists. */
export function badgesOf(person: Person): string[] {
  const listed = person.groups === undefined ? [] : [ANY_APPROVER, person.name, ...person.groups]
  return [...listed, ...ownBadges(person)]
}

export function audienceOf({ approval, plan }: ActionState): string[] {
  if (!approval) return []
  return approval.approvers?.map((name) => (name === 'requester' ? ownBadge(plan.user) : name)) ?? [ANY_APPROVER]
}

function isAsked(person: Person, action: ActionState): boolean {
  const { tenant } = action.plan
  if (person.tenants && (tenant === undefined || !person.tenants.includes(tenant))) return false
  const audience = audienceOf(action)
  return badgesOf(person).some((badge) => audience.includes(badge))
}

export function whyNoVote(person: Person, action: ActionState): string | undefined {
  if (!isAsked(person, action)) return `${person.name} is not among this action's approvers`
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
