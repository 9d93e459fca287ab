import { HoldpointError } from './errors.js'

export const roles = ['agent', 'approver', 'auditor', 'operator', 'relay'] as const
export type Role = (typeof roles)[number]

/** Whoever a credential names. */
export interface Principal {
  role: Role
  name: string
  /** Absent only for an agent that used its plain NATS subjects. */
  tokenId?: string
  /** Set when the token is bound to one tenant. */
  tenant?: string
}

export type TokenClaims = Principal & { tokenId: string }

/** The tenant that a request is for. A token that is bound to one may name no other. */
export function tenantFor(sender: Principal, named = sender.tenant): string | undefined {
  if (sender.tenant === undefined || named === sender.tenant) return named
  throw new HoldpointError('forbidden', `The token is bound to the tenant ${sender.tenant}`)
}

/** Reads what a token says about itself, without checking it: only the gate can do that. */
export function readClaims(token: string): TokenClaims {
  try {
    const body = /^hp1_([\w-]+)\.[\w-]+$/.exec(token)![1]!
    const bytes = Uint8Array.from(atob(body.replaceAll('-', '+').replaceAll('_', '/')), (byte) => byte.charCodeAt(0))
    const [role, name, tokenId, tenant] = JSON.parse(new TextDecoder().decode(bytes)) as [Role, string, string, string?]
    const isText = [name, tokenId, tenant === undefined ? '' : tenant].every((part) => part.isWellFormed())
    if (!isText || !roles.includes(role) || !/^[\w-]+$/.test(tokenId)) throw new TypeError('These are not claims')
    return { role, name, tokenId, tenant }
  } catch {
    throw new HoldpointError(
      'unauthenticated',
      'This is not a Holdpoint token. Make one with `holdpoint token ROLE NAME`.',
    )
  }
}

/** The signed part of a token. */
export function writeClaims({ role, name, tokenId, tenant }: TokenClaims): string {
  const claims = tenant === undefined ? [role, name, tokenId] : [role, name, tokenId, tenant]
  return `hp1_${Buffer.from(JSON.stringify(claims)).toString('base64url')}`
}
