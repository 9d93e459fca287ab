import { Controller, type OnApplicationBootstrap } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import {
  answerSubject,
  DEFAULT_TIMEOUT_MS,
  EVENT_INBOX,
  HoldpointError,
  isTransient,
  readEventSubject,
  type Principal,
  type WireAnswer,
  type WireError,
} from '#protocol'
import { eventSchema, idOf, parseJson, validate } from '#schemas'
import { Presenter, Runtime } from '#service'
import { deadLetterStream, eventRoute } from '#topology'
import { settleEach, toWireError, type Delivery } from '#transport'
import { Planner } from './planner.js'

/** A dead letter keeps this much of its event: more than any valid one, and still under `max_payload` once sealed. */
const MAX_KEPT_BYTES = 384 * 1024

/** The lane for agents that publish and walk away. An event is acknowledged only once its fate is on disk. */
@Controller()
export class EventsController implements OnApplicationBootstrap {
  constructor(
    private readonly runtime: Runtime,
    private readonly planner: Planner,
    private readonly presenter: Presenter,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { config, jetStream, transport } = this.runtime
    await jetStream.ensureStream(deadLetterStream)
    for (const agent of Object.keys(config.settings.agents)) await transport.attach('action.planned', eventRoute(agent))
  }

  @EventPattern('action.planned')
  planned(deliveries: Delivery[]): void {
    settleEach(deliveries, (delivery) => this.handle(delivery))
  }

  private async handle(delivery: Delivery): Promise<void> {
    const sender = readEventSubject(delivery.subject) as Principal
    const answer: WireAnswer = { id: null }
    try {
      const value = parseJson(delivery.data)
      answer.id = idOf(value)
      this.runtime.revocations.assertGood(sender)
      const { id, data } = validate(eventSchema, value, 'The event is invalid')
      if ((data.idempotencyKey ?? id) !== id) {
        throw new HoldpointError(
          'invalid_request',
          "An event's id is its idempotency key; data.idempotencyKey may not differ",
        )
      }
      const deadline = performance.now() + DEFAULT_TIMEOUT_MS + 3 * this.runtime.config.settings.policyTimeoutMs
      answer.data = await this.planner.plan(
        sender,
        { ...data, idempotencyKey: id },
        { callId: 'event', deadline, byEvent: true },
      )
    } catch (error) {
      answer.id ??= idInRefused(delivery.data)
      answer.error = toWireError(error, this.runtime.log)
      if (isTransient(error)) throw error
      await this.deadLetter(sender.name, delivery, answer.error)
    }
    this.runtime.bus.publish(answerSubject(sender, EVENT_INBOX), JSON.stringify(answer))
  }

  private async deadLetter(agent: string, { data }: Delivery, { code, message }: WireError): Promise<void> {
    const event = Buffer.from(data.subarray(0, MAX_KEPT_BYTES)).toString()
    const sealed = this.presenter.vault.seal(
      deadLetterStream.name,
      `${JSON.stringify({ agent, code, message })}\n${event}`,
    )
    await this.runtime.jetStream.append(deadLetterStream.subjects[0], sealed)
    this.runtime.log.warn({ agent, code }, 'An event was refused; `holdpoint dead-letters` shows it')
  }
}

/** JSON that was refused for a duplicate key or the like still has an id, by which its sender can match the refusal. */
function idInRefused(data: Uint8Array): string | null {
  try {
    return idOf(JSON.parse(new TextDecoder().decode(data)))
  } catch {
    return null
  }
}
