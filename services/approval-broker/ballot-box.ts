import { Injectable } from '@nestjs/common'
import { Config } from '#config'
import type { ActionState } from '#lifecycle'
import type { Decision } from '#protocol'
import { LedgerClient, Presenter } from '#service'

/** A vote by a person whom some channel has authenticated. */
export interface AuthenticatedVote {
  actionId: string
  approvalId?: string
  decision: Decision
  reason?: string
  approver: string
  via: string
  relay?: string
  tokenId?: string
  /** The tenant that the credential is bound to. */
  tenant?: string
  /** The same for every repeat of this vote. */
  callId: string
}

/** Every channel's votes go through here. Whether one counts is for the lifecycle to say. */
@Injectable()
export class BallotBox {
  constructor(
    private readonly config: Config,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  async cast(vote: AuthenticatedVote, deadline: number): Promise<ActionState> {
    const { actionId, approvalId, tenant, decision, approver, via, relay, tokenId, callId } = vote
    const ballot = {
      decision,
      approver,
      via,
      relay,
      tokenId,
      reason: this.presenter.vault.seal(actionId, vote.reason),
      callId,
    }
    const voter = this.config.person(approver)
    return (await this.ledger.send({ type: 'vote', actionId, approvalId, tenant, voter, ballot }, deadline)).action
  }
}
