import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { Config } from '#config'
import { attemptOf, LedgerClient, Presenter, StreamAssignments, type PublicCall } from '#service'
import { answerEach } from '#transport'
import { Launcher } from './launcher.js'

@Controller()
export class ExecutionsController {
  constructor(
    private readonly config: Config,
    private readonly assignments: StreamAssignments,
    private readonly launcher: Launcher,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  @EventPattern('resume')
  resume(calls: PublicCall<'resume'>[]): void {
    answerEach(calls, async ({ id: callId, sender: viewer, data: { actionId }, deadline }) => {
      const grant = { callId, ttlMs: this.config.settings.capabilityTtlMs }
      return this.presenter.prepared(await this.ledger.send({ type: 'resume', actionId, viewer, grant }, deadline))
    })
  }

  @EventPattern('execute')
  execute(calls: PublicCall<'execute'>[]): void {
    answerEach(calls, ({ id: callId, sender: viewer, data: request, deadline }) =>
      this.launcher.launch({ callId, viewer, request, deadline }),
    )
  }

  @EventPattern('work')
  work(calls: PublicCall<'work'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { tools, max = 1, waitMs = 0 }, deadline }) => {
      const stream = await this.assignments.streamOf(viewer.name)
      return {
        actionIds: await this.ledger.work(stream, { type: 'work', viewer, tools, max, waitMs }, deadline + waitMs),
      }
    })
  }

  @EventPattern('outcome')
  outcome(calls: PublicCall<'outcome'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { actionId, attemptId, status, reference }, deadline }) => {
      const sealed = this.presenter.vault.seal(actionId, reference)
      await this.ledger.sendBriefly(
        { type: 'report', actionId, viewer, attempt: attemptOf(attemptId), status, reference: sealed },
        deadline,
      )
      return { actionId, status }
    })
  }

  @EventPattern('settle')
  settle(calls: PublicCall<'settle'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { actionId, status, reason }, deadline }) => {
      const sealed = this.presenter.vault.seal(actionId, reason)
      const { action } = await this.ledger.send({ type: 'settle', actionId, viewer, status, reason: sealed }, deadline)
      return this.presenter.action(action)
    })
  }
}
