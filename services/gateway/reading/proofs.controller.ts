import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { LedgerClient, Runtime, type PublicCall } from '#service'
import { answerEach } from '#transport'
import { LogPages } from './log-pages.js'

@Controller()
export class ProofsController {
  constructor(
    private readonly runtime: Runtime,
    private readonly ledger: LedgerClient,
    private readonly log: LogPages,
  ) {}

  /** The ledger says where the action's receipts are, and only to whoever may see the action. */
  @EventPattern('proof')
  proof(calls: PublicCall<'proof'>[]): void {
    answerEach(calls, async ({ sender, data: { actionId, cursor }, deadline }) => {
      const viewer = this.runtime.viewerOf(sender)
      const { commits } = await this.ledger.send({ type: 'read', actionId, viewer }, deadline)
      return this.log.proof(actionId, commits!, cursor)
    })
  }
}
