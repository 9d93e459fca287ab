import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { Config } from '#config'
import { noSuchRun, RUN_TOOL, submissionOf } from '#protocol'
import { attemptOf, LedgerClient, Presenter, RunOutput, type PublicCall } from '#service'
import { answerEach } from '#transport'

@Controller()
export class RunsController {
  constructor(
    private readonly config: Config,
    private readonly ledger: LedgerClient,
    private readonly output: RunOutput,
    private readonly presenter: Presenter,
  ) {}

  @EventPattern('progress')
  progress(calls: PublicCall<'progress'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { actionId, attemptId, started, output, ended }, deadline }) => {
      const { action } = await this.ledger.send(
        {
          type: 'progress',
          actionId,
          viewer,
          attempt: attemptOf(attemptId),
          ttlMs: this.config.executionTtlMs(RUN_TOOL),
          started,
          ended: ended && { ...ended, reason: this.presenter.vault.seal(actionId, ended.reason) },
        },
        deadline,
      )
      const { plan, segment } = action
      if (output && output.step === segment?.steps.at(-1)?.step) await this.output.keep(plan.run!.runId, output)
      return { stop: segment?.stopped !== undefined }
    })
  }

  /** Each action is stopped, or names the next, in one step of the ledger; so a run cannot slip past by pausing. */
  @EventPattern('cancelRun')
  cancel(calls: PublicCall<'cancelRun'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { runId, reason }, deadline }) => {
      for (let actionId = submissionOf(runId); ;) {
        const sealed = this.presenter.vault.seal(actionId, reason)
        const { action } = await this.ledger.send({ type: 'stop', actionId, viewer, reason: sealed }, deadline)
        const { status, plan, segment } = action
        if (plan.run?.runId !== runId) throw noSuchRun(runId)
        if (!segment?.next) return { runId, cancelled: status === 'cancelled' || segment?.stopped !== undefined }
        actionId = segment.next
      }
    })
  }
}
