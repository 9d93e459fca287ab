import { Injectable } from '@nestjs/common'
import { Config, hashInput, routesFor, valueOf, type HashedInput, type Subject } from '#config'
import type { Terms } from '#lifecycle'
import { indexKeyOf, type Json } from '#protocol'
import type { AskingOptions, StandingTerms } from '#rules'
import { Presenter } from '#service'
import { fieldAt } from './disclosure.js'

/** A request whose input has passed its schema, on its receipt stream. */
export interface Request extends Omit<Subject, 'input'> {
  stream: string
  input: HashedInput
}

/** Turns a rule's options into the terms that are pinned on one approval. */
@Injectable()
export class TermsWriter {
  constructor(
    private readonly config: Config,
    private readonly presenter: Presenter,
  ) {}

  termsFor(rule: AskingOptions, request: Request): Terms {
    const { approvers, quorum = 1, remindAfterMs, escalate, standing } = rule
    const notify = routesFor(this.config.settings, this.config.people, rule, request)
    return {
      approvers,
      quorum,
      notify: notify.length > 0 ? notify : undefined,
      remindAfterMs,
      escalate: escalate && { afterMs: escalate.afterMs, approvers: escalate.approvers },
      standing: standing && {
        key: this.standingKey(rule, standing, request),
        maxMs: standing.maxMs,
        maxUses: standing.maxUses,
        upTo: standing.upTo ?? [],
      },
    }
  }

  /** A key that requests share when they have these things in common, and are from one agent in one tenant. */
  keyFor({ stream, agent, tenant }: Request, ...shared: unknown[]): string {
    return indexKeyOf(stream, this.presenter.vault.name(agent, tenant, shared))
  }

  /** The rule's own terms are part of it, so a grant made under one rule never stands in for another's approvers. */
  private standingKey({ approvers }: AskingOptions, standing: StandingTerms, request: Request): string {
    const fixed = valueOf(request.input)
    for (const path of [...(standing.upTo ?? []), ...(standing.vary ?? [])]) forget(fixed, path)
    return this.keyFor(
      request,
      'standing',
      request.tool,
      request.user,
      request.resource,
      request.connection,
      request.scopes,
      hashInput(fixed).hash,
      approvers,
      standing,
    )
  }
}

/** The values that a standing approval's ceilings are compared with. */
export function amountsOf({ standing }: Terms, input: HashedInput): Record<string, number | undefined> | undefined {
  const value = standing && valueOf(input)
  const amounts = standing?.upTo.map((path) => [path, fieldAt(value, path)] as const)
  return (
    amounts &&
    Object.fromEntries(amounts.map(([path, amount]) => [path, typeof amount === 'number' ? amount : undefined]))
  )
}

function forget(input: Json, path: string): void {
  const cut = path.lastIndexOf('.')
  const parent = cut < 0 ? input : fieldAt(input, path.slice(0, cut))
  const key = path.slice(cut + 1)
  if (typeof parent === 'object' && parent !== null && Object.hasOwn(parent, key))
    Object.defineProperty(parent, key, { value: null })
}
