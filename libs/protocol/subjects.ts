import type { Principal, Role } from './principal.js'

/**
 * On NATS the subject is the identity, because the server lets a connection publish only under its own:
 *
 *     holdpoint.<role>.<name>.calls.<operation>[.<badge>].<inbox>
 *     holdpoint.<role>.<name>.answers[.<badge>].<inbox>
 *     holdpoint.agent.<name>.events.action.planned[.<badge>]
 *
 * The badge is the token's id, then `~` and the tenant if the token is bound to one.
 */
export type Sender = Omit<Principal, 'role'> & { role: Role | 'service' }

/** Percent-encodes everything that NATS, or the badge, gives a meaning. */
function escape(text: string): string {
  return encodeURIComponent(text).replace(/[.*~!'()]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
}

export function homeOf({ role, name }: Sender): string {
  return `holdpoint.${role}.${escape(name)}`
}

function badgeOf({ tokenId, tenant }: Sender): string {
  if (tokenId === undefined) return ''
  return tenant === undefined ? `.${tokenId}` : `.${tokenId}~${escape(tenant)}`
}

export function callSubject(sender: Sender, operation: string, inbox: string): string {
  return `${homeOf(sender)}.calls.${operation}${badgeOf(sender)}.${inbox}`
}

export function answerSubject(sender: Sender, inbox: string): string {
  return `${homeOf(sender)}.answers${badgeOf(sender)}.${inbox}`
}

export function eventSubject(sender: Sender): string {
  return `${homeOf(sender)}.events.action.planned${badgeOf(sender)}`
}

/** The inbox that hears about the actions which an agent planned by event. */
export const EVENT_INBOX = 'events'

function senderOf(role: string, name: string, badge?: string): Sender {
  const [tokenId, tenant] = badge?.split('~') ?? []
  return { role: role as Role, name: decodeURIComponent(name), tokenId, tenant: tenant && decodeURIComponent(tenant) }
}

export function readCallSubject(subject: string): { sender: Sender; operation: string; inbox: string } {
  const [, role, name, , operation, ...rest] = subject.split('.')
  const inbox = rest.pop()!
  return { sender: senderOf(role!, name!, rest[0]), operation: operation!, inbox }
}

export function readEventSubject(subject: string): Sender {
  const [, role, name, , , , badge] = subject.split('.')
  return senderOf(role!, name!, badge)
}
