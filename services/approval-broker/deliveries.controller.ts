import { Controller, type OnApplicationBootstrap } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { z } from 'zod'
import { failureOf, withinTime } from '#config'
import type { ActionState } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { label, validate, voteFields } from '#schemas'
import { Presenter, ReviewCopies, Runtime } from '#service'
import { DELIVER_OPERATION, serviceRoute } from '#topology'
import { answerEach, type Call } from '#transport'
import { BallotBox } from './ballot-box.js'

const HOOK = 'onApprovalRequest'
const HOOK_TIMEOUT_MS = 20_000

const inlineVote = z.strictObject({ ...voteFields, approver: label })

/** Tells people about an approval when the ledger says that it is time. The answer is a failure's code, if it failed. */
@Controller()
export class DeliveriesController implements OnApplicationBootstrap {
  constructor(
    private readonly runtime: Runtime,
    private readonly ballotBox: BallotBox,
    private readonly copies: ReviewCopies,
    private readonly presenter: Presenter,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    await this.runtime.transport.attach(DELIVER_OPERATION, serviceRoute(DELIVER_OPERATION))
  }

  @EventPattern(DELIVER_OPERATION)
  deliver(calls: Call<ActionState>[]): void {
    answerEach(calls, async ({ data: action, deadline }) => {
      try {
        return { code: await this.callHook(action, deadline) }
      } catch (error) {
        if (!(error instanceof HoldpointError)) throw error
        if (error.code !== 'already_decided')
          this.runtime.log.warn({ actionId: action.actionId }, `${HOOK}: ${error.message}`)
        return { code: error.code }
      }
    })
  }

  private async callHook(action: ActionState, deadline: number): Promise<string | undefined> {
    const hook = this.runtime.config.settings.onApprovalRequest
    if (!hook) return 'no_channel'
    const { actionId } = action
    const { approvalId } = action.approval!
    const copy = await this.copies.read(action)
    let answer: unknown
    try {
      const request = { ...this.presenter.action(action), approvalId, input: copy?.input, summary: copy?.summary }
      answer = await withinTime(hook(request), HOOK_TIMEOUT_MS)
    } catch (cause) {
      this.runtime.onFailure(`${HOOK} ${failureOf(cause)}`, cause)
      return 'hook_failed'
    }
    // A hook that returns whatever its last call gave, such as a Response, has only told someone.
    if (typeof answer !== 'object' || answer === null || !('decision' in answer)) return undefined
    const vote = validate(inlineVote, answer, 'Its vote is invalid')
    await this.ballotBox.cast({ ...vote, actionId, approvalId, via: HOOK, callId: HOOK }, deadline)
    return undefined
  }
}
