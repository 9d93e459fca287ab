import { Injectable } from '@nestjs/common'
import type { Identity } from '#config'
import type { ActionState, Person, Revision, Voting } from '#lifecycle'
import { HoldpointError, type VoteRequest } from '#protocol'
import { LedgerClient, Presenter, Runtime, type ReviseCall } from '#service'
import { REVISE_OPERATION } from '#topology'

/** A vote by a person whom some channel has authenticated. */
export interface AuthenticatedVote extends Omit<VoteRequest, 'approver' | 'via'> {
  actionId: string
  identity: Identity
  via: string
  relay?: string
  tokenId?: string
  /** The tenant that the credential is bound to. */
  tenant?: string
  /** The same for every repeat of this vote. It is stored in the clear. */
  callId: string
}

/** Every channel's votes go through here. Whether one counts is for the lifecycle to say. */
@Injectable()
export class BallotBox {
  constructor(
    private readonly runtime: Runtime,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  async cast(vote: AuthenticatedVote, deadline: number): Promise<ActionState> {
    const { actionId, approvalId, tenant, decision, via, relay, tokenId, callId, input, standing } = vote
    const voter = await this.identify(vote, deadline)
    const ballot = {
      decision,
      approver: voter.name,
      marks: voter.isListed
        ? undefined
        : voter.aliases?.map((alias) => this.presenter.vault.name(actionId, alias.toLowerCase())),
      via,
      relay,
      tokenId,
      reason: this.presenter.vault.seal(actionId, vote.reason),
      callId,
    }
    const voting = { approvalId, tenant, voter, ballot }
    if (input === undefined)
      return (await this.ledger.send({ type: 'vote', actionId, standing, ...voting }, deadline)).action
    if (decision === 'approved' && !standing) return this.edit(actionId, voting, input, deadline)
    throw new HoldpointError('invalid_request', 'An edited input goes only with a plain approval')
  }

  /** Policy sees the new input only once the ledger has said that this person may decide. */
  private async edit(actionId: string, voting: Voting, input: unknown, deadline: number): Promise<ActionState> {
    const { action, needsClearance } = await this.ledger.send({ type: 'edit', actionId, ...voting }, deadline)
    if (!needsClearance) return action
    const call = JSON.stringify({ action, input } satisfies ReviseCall)
    const revision = (await this.runtime.caller.call(
      REVISE_OPERATION,
      call,
      deadline - performance.now(),
    )) as Revision | null
    const command = revision ? ({ type: 'edit', revision } as const) : ({ type: 'vote' } as const)
    return (await this.ledger.send({ actionId, ...command, ...voting }, deadline)).action
  }

  private async identify({ actionId, identity }: AuthenticatedVote, deadline: number): Promise<Person> {
    const { people, settings } = this.runtime.config
    // With no directory, a name means the same for every action.
    if (identity.name !== undefined && !settings.directory)
      return people.named(identity.name) ?? { name: identity.name }
    const person = await people.identify(identity, (await this.ledger.state(actionId, deadline)).plan)
    if (person) return person
    throw new HoldpointError('forbidden', "You are not among this action's approvers")
  }
}
