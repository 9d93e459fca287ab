import { Injectable } from '@nestjs/common'
import { deliveryDueAt, faceOf, isAsking, type ActionState, type Delivery, type DeliveryReport } from '#lifecycle'
import { HoldpointError } from '#protocol'
import { maskedReview } from '#review'
import { failureOf, withinTime } from '#rules'
import { Claims, LedgerClient, Presenter, ReviewCopies, Runtime, usualDeadline, type JobCall } from '#service'
import type { Turn, TurnResult } from '../channels/channel.js'
import { Channels } from '../channels/channels.js'

const TURN_TIMEOUT_MS = 20_000

/** Gives a channel its turn at a delivery, and records how that went. */
@Injectable()
export class Courier {
  constructor(
    private readonly runtime: Runtime,
    private readonly channels: Channels,
    private readonly claims: Claims,
    private readonly copies: ReviewCopies,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  /** The state is read under the claim, and the result recorded before it is let go, so two replicas never both send. */
  deliver({ actionId, index = 0, dueAt: calledFor }: JobCall): Promise<boolean> {
    return this.claims.whileHolding(`${actionId}_${index}`, async (signal) => {
      const action = await this.ledger.state(actionId, usualDeadline())
      const delivery = action.deliveries[index]!
      const dueAt = deliveryDueAt(action, delivery)
      if (dueAt === undefined || dueAt > calledFor) return

      let { steps } = delivery
      const record = async (report: DeliveryReport, memo: unknown): Promise<void> => {
        report.memo = memo === undefined ? undefined : this.presenter.vault.seal(actionId, JSON.stringify(memo))
        await this.ledger.sendBriefly({ type: 'delivery', actionId, index, steps: steps++, report }, usualDeadline())
      }
      const save: Turn<unknown>['save'] = (memo, options) =>
        record({ outcome: 'progressed', againMs: 0, follows: options?.follows }, memo)
      const { memo, ...report } = await this.takeTurn(action, index, { save, signal })
      const follows = delivery.follows ?? ('follows' in report ? report.follows : undefined)
      await record({ ...report, shown: follows && report.outcome === 'sent' ? faceOf(action) : undefined }, memo)
    })
  }

  private async takeTurn(
    action: ActionState,
    index: number,
    given: Pick<Turn<unknown>, 'save' | 'signal'>,
  ): Promise<TurnResult<unknown>> {
    const { actionId, plan } = action
    const delivery = action.deliveries[index]!
    const channel = this.channels.get(delivery.via)
    if (!channel) return { outcome: 'failed', code: 'channel_not_configured' }
    const ending = new AbortController()
    try {
      const person =
        delivery.person === undefined ? undefined : await this.runtime.config.people.find(delivery.person, plan.tenant)
      if (delivery.person !== undefined && !person)
        return { outcome: 'failed', code: 'unknown_recipient', isFinal: true }
      const copy = delivery.kind === 'wake-up' ? undefined : await this.copies.read(action)
      const life = plan.epoch === undefined ? '' : `_${plan.epoch}`
      const turn: Turn<unknown> = {
        key: `${actionId}_${index}${life}`,
        life,
        kind: delivery.kind,
        action: { ...this.presenter.action(action), input: copy?.input, summary: copy?.summary },
        approvalId: delivery.approvalId,
        isAsking: isAsking(action, delivery),
        review: copy && maskedReview(copy, this.runtime.config.tool(plan.tool).redact),
        reviewUrl: `${this.runtime.publicUrl ?? ''}/inbox/actions/${actionId}`,
        person,
        address: delivery.address,
        memo: this.memoOf(actionId, delivery),
        requestMemo: this.memoOf(actionId, delivery.of === undefined ? undefined : action.deliveries[delivery.of]),
        signal: AbortSignal.any([given.signal, ending.signal]),
        save: (...memo) => (ending.signal.throwIfAborted(), given.save(...memo)),
      }
      return await withinTime(channel.deliver(turn), TURN_TIMEOUT_MS)
    } catch (cause) {
      // The answer came while the request was still being sent.
      if (cause instanceof HoldpointError && cause.code === 'already_decided') return { outcome: 'sent' }
      this.runtime.onFailure(`Delivering ${actionId} by ${delivery.via} failed: ${failureOf(cause)}`, cause)
      return { outcome: 'failed', code: cause instanceof HoldpointError ? cause.code : 'channel_failed' }
    } finally {
      ending.abort()
    }
  }

  private memoOf(actionId: string, delivery: Delivery | undefined): unknown {
    return delivery?.memo === undefined ? undefined : JSON.parse(this.presenter.vault.open(actionId, delivery.memo))
  }
}
