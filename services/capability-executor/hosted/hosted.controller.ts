import { Controller, type OnApplicationBootstrap } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import type { AnswerOf } from '#protocol'
import { LedgerClient, Presenter, Runtime, type JobCall, type PublicCall } from '#service'
import { HOST_OPERATION, serviceRoute } from '#topology'
import { answerEach, type Call } from '#transport'
import { Results } from './results.js'
import { ToolHost } from './tool-host.js'

@Controller()
export class HostedController implements OnApplicationBootstrap {
  constructor(
    private readonly runtime: Runtime,
    private readonly host: ToolHost,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
    private readonly results: Results,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    await this.runtime.transport.attach(HOST_OPERATION, serviceRoute(HOST_OPERATION))
  }

  /** The ledger says that a hosted tool may run. */
  @EventPattern(HOST_OPERATION)
  run(calls: Call<JobCall>[]): void {
    answerEach(calls, ({ data }) => this.host.run(data))
  }

  @EventPattern('result')
  result(calls: PublicCall<'result'>[]): void {
    answerEach(calls, async ({ sender: viewer, data: { actionId, waitMs }, deadline }): Promise<AnswerOf<'result'>> => {
      const { action } = await this.ledger.send(
        { type: 'read', actionId, viewer, waitMs, until: 'ended' },
        deadline + (waitMs ?? 0),
      )
      return Object.assign(this.presenter.action(action), { result: await this.results.read(action) })
    })
  }
}
