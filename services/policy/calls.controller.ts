import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { contextOf, valueOf } from '#config'
import type { PublicCall } from '#service'
import { answerEach } from '#transport'
import { Assessor } from './assessor.js'
import { Planner } from './planner.js'

@Controller()
export class CallsController {
  constructor(
    private readonly assessor: Assessor,
    private readonly planner: Planner,
  ) {}

  @EventPattern('prepare')
  prepare(calls: PublicCall<'prepare'>[]): void {
    answerEach(calls, ({ id, sender, data, deadline }) => this.planner.plan(sender, data, { callId: id, deadline }))
  }

  @EventPattern('check')
  check(calls: PublicCall<'check'>[]): void {
    answerEach(calls, async ({ sender, data }) => {
      const { policy, asking, subject, input } = await this.assessor.assess(sender, data)
      const context = data.delegation && contextOf({ ...subject, input: valueOf(input) })
      return { ...policy, approvers: asking?.approvers, quorum: asking && (asking.quorum ?? 1), context }
    })
  }
}
