import { Controller, type OnApplicationBootstrap } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { HoldpointError } from '#protocol'
import { failureOf } from '#rules'
import { Runtime, type JobCall, type PublicCall } from '#service'
import { DELIVER_OPERATION, SEND_CODE_OPERATION, serviceRoute } from '#topology'
import { answerEach, type Call } from '#transport'
import { Channels } from '../channels/channels.js'
import { Courier } from './courier.js'

@Controller()
export class DeliveriesController implements OnApplicationBootstrap {
  constructor(
    private readonly runtime: Runtime,
    private readonly channels: Channels,
    private readonly courier: Courier,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    for (const operation of [DELIVER_OPERATION, SEND_CODE_OPERATION])
      await this.runtime.transport.attach(operation, serviceRoute(operation))
  }

  /** The ledger says that a delivery is due. */
  @EventPattern(DELIVER_OPERATION)
  deliver(calls: Call<JobCall>[]): void {
    answerEach(calls, ({ data }) => this.courier.deliver(data))
  }

  /** With it an agent can check its wake-ups, and forge none but its own. */
  @EventPattern('callbackSecret')
  callbackSecret(calls: PublicCall<'callbackSecret'>[]): void {
    for (const call of calls) {
      const secret = this.runtime.config.agent(call.sender.name)!.callback?.secret
      if (secret) call.answer({ secret })
      else
        call.fail(
          new HoldpointError('not_found', `The agent ${call.sender.name} has no callback in the gate's configuration`),
        )
    }
  }

  /** The gateway has no mail server of its own. */
  @EventPattern(SEND_CODE_OPERATION)
  sendCode(calls: Call<{ to: string; code: string }>[]): void {
    answerEach(calls, async ({ data: { to, code } }) => {
      try {
        await this.channels.get('email')!.sendCode!(to, code)
      } catch (cause) {
        throw new HoldpointError('internal', `The code was not sent: the email channel ${failureOf(cause)}`)
      }
    })
  }
}
