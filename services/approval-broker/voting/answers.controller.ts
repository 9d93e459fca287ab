import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { failureOf } from '#rules'
import { Presenter, Runtime } from '#service'
import { answerRoute } from '#topology'
import { settleEach, type Delivery } from '#transport'
import { ANSWERS, Channels } from '../channels/channels.js'

/** Hands each channel the answers that it stored, and forgets one only once the channel has dealt with it. */
@Controller()
export class AnswersController {
  constructor(
    private readonly runtime: Runtime,
    private readonly channels: Channels,
    private readonly presenter: Presenter,
  ) {}

  @EventPattern(ANSWERS)
  answers(deliveries: Delivery[]): void {
    settleEach(deliveries, (delivery) => this.settle(delivery))
  }

  private async settle(delivery: Delivery): Promise<void> {
    const via = delivery.subject.split('.').at(-1)!
    const sealed = Buffer.from(delivery.data).toString()
    try {
      await this.channels.get(via)!.settle!(JSON.parse(this.presenter.vault.open(answerRoute(via).stream.name, sealed)))
    } catch (cause) {
      this.runtime.onFailure(`An answer by ${via} waits to be counted: ${failureOf(cause)}`, cause)
      throw cause
    }
  }
}
