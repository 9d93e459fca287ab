import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import type { PublicCall } from '#service'
import { answerEach } from '#transport'
import { Planner } from './planner.js'

@Controller()
export class CallsController {
  constructor(private readonly planner: Planner) {}

  @EventPattern('prepare')
  prepare(calls: PublicCall<'prepare'>[]): void {
    answerEach(calls, ({ id, sender, data, deadline }) => this.planner.plan(sender, data, { callId: id, deadline }))
  }

  @EventPattern('check')
  check(calls: PublicCall<'check'>[]): void {
    answerEach(calls, ({ sender, data }) => this.planner.check(sender, data))
  }
}
