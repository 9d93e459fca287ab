import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import type { PublicCall } from '#service'
import { answerEach } from '#transport'
import { ActionReader } from './action-reader.js'
import { LogPages } from './log-pages.js'

@Controller()
export class ReadsController {
  constructor(
    private readonly actions: ActionReader,
    private readonly log: LogPages,
  ) {}

  @EventPattern('get')
  get(calls: PublicCall<'get'>[]): void {
    answerEach(calls, (call) => this.actions.get(call))
  }

  @EventPattern('list')
  list(calls: PublicCall<'list'>[]): void {
    answerEach(calls, (call) => this.actions.list(call))
  }

  @EventPattern('receipts')
  receipts(calls: PublicCall<'receipts'>[]): void {
    answerEach(calls, (call) => this.actions.receipts(call))
  }

  @EventPattern('export')
  export(calls: PublicCall<'export'>[]): void {
    answerEach(calls, ({ data }) => this.log.export(data.cursor))
  }

  @EventPattern('verify')
  verify(calls: PublicCall<'verify'>[]): void {
    answerEach(calls, ({ data }) => this.log.verify(data.cursor))
  }

  @EventPattern('anchor')
  anchor(calls: PublicCall<'anchor'>[]): void {
    answerEach(calls, () => this.log.anchor())
  }

  @EventPattern('key')
  key(calls: PublicCall<'key'>[]): void {
    for (const call of calls) call.answer({ publicKey: this.log.publicKey })
  }

  @EventPattern('deadLetters')
  deadLetters(calls: PublicCall<'deadLetters'>[]): void {
    answerEach(calls, ({ data }) => this.log.deadLetters(data.cursor))
  }
}
