import { Injectable } from '@nestjs/common'
import type { Identity } from '#config'
import { isSamePerson, maySee, standsUntil, whyNoVote, type ActionState, type Person, type Viewer } from '#lifecycle'
import { noSuchAction, type Action, type VoteRequest } from '#protocol'
import { LedgerClient, Presenter, Runtime, usualDeadline } from '#service'
import { Callers } from '../../http/callers.js'
import { ActionReader } from '../../reading/action-reader.js'
import type { Admission, Visitor } from '../signing-in/sessions.js'
import { asRefusal } from '../web.js'

const RELAY = { role: 'relay', name: 'inbox' } as const

/** One action, as one person finds it. */
export interface Case {
  action: Action
  commits: number[]
  /** Why this person has no vote to give. It shapes the page; the ledger asks again for itself. */
  objection?: string
  /** Set when there should be a review copy, and it cannot be read. */
  copyFault?: string
  isStanding: boolean
}

export function viewerFor(person: Person): Viewer {
  return { role: 'approver', name: person.name, person }
}

/** Reads single actions for a signed-in person, and relays what they decide. */
@Injectable()
export class Desk {
  constructor(
    private readonly runtime: Runtime,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
    private readonly reader: ActionReader,
    private readonly callers: Callers,
  ) {}

  async open(visitor: Visitor, actionId: string): Promise<Case> {
    const { state, commits, person } = await this.visible(visitor, actionId)
    const review = await this.reader.review(viewerFor(person), state).catch(asRefusal)
    const hasVoted = state.approval?.votes.some(({ approver }) => isSamePerson(approver, person.name))
    return {
      action: { ...this.presenter.action(state), ...(review instanceof Error ? {} : review) },
      commits,
      objection: whyNoVote(person, state) ?? (hasVoted ? 'You have approved. It waits for the others' : undefined),
      copyFault: review instanceof Error ? review.message : undefined,
      isStanding: Date.parse(standsUntil(state) ?? '') > Date.now(),
    }
  }

  async vote(visitor: Visitor, actionId: string, vote: VoteRequest & { approvalId: string }): Promise<Action> {
    const { person } = await this.visible(visitor, actionId)
    const data = { actionId, ...vote, approver: person.name, via: 'web' }
    return (await this.callers.call({ ...RELAY, tokenId: visitor.id }, 'approval', { data })) as Action
  }

  /** A revocation names only its sender, so the sender's name says who it was. */
  async revoke(visitor: Visitor, actionId: string): Promise<void> {
    await this.visible(visitor, actionId)
    const sender = { ...RELAY, name: `web:${visitor.person.name}`, tokenId: `${visitor.id}-revoke` }
    await this.callers.call(sender, 'revoke', { data: { actionId } })
  }

  /** Where the directory knows this identity, if it is the action's own user. */
  async entryOf(identity: Identity, actionId: string): Promise<Admission['entry']> {
    const { people } = this.runtime.config
    try {
      const { user, tenant } = (await this.read(actionId)).state.plan
      const person = people.named(user) ? undefined : await people.identify(identity, { user, tenant })
      return person && [person.name, ...(person.aliases ?? [])].includes(user) ? { user, tenant } : undefined
    } catch (error) {
      if (asRefusal(error).code === 'not_found') return undefined
      throw error
    }
  }

  /** A relay may name anyone, and a name may be someone else's in another tenant. So nothing is relayed without this. */
  private async visible(
    visitor: Visitor,
    actionId: string,
  ): Promise<{ state: ActionState; commits: number[]; person: Person }> {
    const { state, commits } = await this.read(actionId)
    const person = (await this.runtime.config.people.identify(visitor.identity, state.plan)) ?? visitor.person
    if (maySee(viewerFor(person), state)) return { state, commits, person }
    throw noSuchAction(actionId)
  }

  private async read(actionId: string): Promise<{ state: ActionState; commits: number[] }> {
    const deadline = usualDeadline()
    const { action, commits } = await this.ledger.send({ type: 'read', actionId, viewer: RELAY }, deadline)
    return { state: action, commits: commits! }
  }
}
