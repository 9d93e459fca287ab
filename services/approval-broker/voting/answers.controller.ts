import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { failureOf } from '#rules'
import { Presenter, Runtime } from '#service'
import { answerRoute } from '#topology'
import type { Delivery } from '#transport'
import { ANSWERS, Channels } from '../channels/channels.js'

/** Hands each channel the answers that it stored, and forgets one only once the channel has dealt with it. */
@Controller()
export class AnswersController {
  /** An answer that is slow to settle is delivered again meanwhile. */
  private readonly inHand = new Set<string>()

  constructor(
    private readonly runtime: Runtime,
    private readonly channels: Channels,
    private readonly presenter: Presenter,
  ) {}

  @EventPattern(ANSWERS)
  answers(deliveries: Delivery[]): void {
    for (const delivery of deliveries) void this.settle(delivery)
  }

  private async settle(delivery: Delivery): Promise<void> {
    const via = delivery.subject.split('.').at(-1)!
    const sealed = Buffer.from(delivery.data).toString()
    if (this.inHand.has(sealed)) return
    this.inHand.add(sealed)
    try {
      await this.channels.get(via)!.settle!(JSON.parse(this.presenter.vault.open(answerRoute(via).stream.name, sealed)))
      delivery.ack()
    } catch (cause) {
      this.runtime.onFailure(`An answer by ${via} waits to be counted: ${failureOf(cause)}`, cause)
    } finally {
      this.inHand.delete(sealed)
    }
  }
}
