import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { HoldpointError, type Principal, type VoteRequest } from '#protocol'
import { LedgerClient, Presenter, Runtime, type PublicCall } from '#service'
import { answerEach } from '#transport'
import { BallotBox } from './ballot-box.js'

@Controller()
export class VotesController {
  constructor(
    private readonly runtime: Runtime,
    private readonly ballotBox: BallotBox,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  @EventPattern('approval')
  vote(calls: PublicCall<'approval'>[]): void {
    answerEach(calls, async ({ id: callId, sender, data, deadline }) => {
      const { actionId, approvalId, decision, reason, input, standing } = data
      const { approver, via, relay } = voterOf(sender, data)
      const { tokenId, tenant } = sender
      const vote = {
        actionId,
        approvalId,
        decision,
        reason,
        input,
        standing,
        identity: { name: approver },
        via,
        relay,
        tokenId,
        tenant,
        callId,
      }
      return this.presenter.action(await this.ballotBox.cast(vote, deadline))
    })
  }

  @EventPattern('revoke')
  revoke(calls: PublicCall<'revoke'>[]): void {
    answerEach(calls, async ({ sender, data: { actionId }, deadline }) => {
      const { action } = await this.ledger.send(
        { type: 'revoke', actionId, viewer: this.runtime.viewerOf(sender) },
        deadline,
      )
      return this.presenter.action(action)
    })
  }

  @EventPattern('cancel')
  cancel(calls: PublicCall<'cancel'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { actionId, reason }, deadline }) => {
      const sealed = this.presenter.vault.seal(actionId, reason)
      const { action } = await this.ledger.send({ type: 'cancel', actionId, viewer, reason: sealed }, deadline)
      return this.presenter.action(action)
    })
  }
}

/** An approver is whoever the token names. Only a relay, which has authenticated the person itself, may name someone. */
function voterOf(sender: Principal, { approver, via }: VoteRequest): { approver: string; via: string; relay?: string } {
  if (sender.role === 'relay') {
    if (approver !== undefined) return { approver, via: via ?? 'relay', relay: sender.name }
    throw new HoldpointError('invalid_request', 'A relay must say who decided, in `approver`')
  }
  if (approver === undefined && via === undefined) return { approver: sender.name, via: 'api' }
  throw new HoldpointError('forbidden', 'Only a relay may pass `approver` or `via`')
}
