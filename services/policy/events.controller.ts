import { Controller, type OnApplicationBootstrap } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import pLimit, { type LimitFunction } from 'p-limit'
import {
  answerSubject,
  EVENT_INBOX,
  HoldpointError,
  isTransient,
  limits,
  readEventSubject,
  type Principal,
  type WireAnswer,
  type WireError,
} from '#protocol'
import { compiled, eventSchema, idOf, parseJson, validate } from '#schemas'
import { Presenter, Runtime, usualDeadline } from '#service'
import { deadLetterStream, eventRoute } from '#topology'
import { settleEach, toWireError, type Delivery } from '#transport'
import { eventsIn } from './event-batch.js'
import { Planner } from './planner.js'

/** A dead letter keeps this much of its event: more than any valid one, and still under `max_payload` once sealed. */
const MAX_KEPT_BYTES = 384 * 1024
/** However large its batches are, one agent has no more events than this under way. */
const EVENTS_AT_ONCE = 256

/** The lane for agents that publish and walk away. An event is acknowledged only once its fate is on disk. */
@Controller()
export class EventsController implements OnApplicationBootstrap {
  private readonly turns = new Map<string, LimitFunction>()

  constructor(
    private readonly runtime: Runtime,
    private readonly planner: Planner,
    private readonly presenter: Presenter,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { config, jetStream, transport } = this.runtime
    await jetStream.ensureStream(deadLetterStream)
    for (const agent of Object.keys(config.settings.agents)) {
      this.turns.set(agent, pLimit(EVENTS_AT_ONCE))
      await transport.attach('action.planned', eventRoute(agent))
    }
  }

  @EventPattern('action.planned')
  planned(deliveries: Delivery[]): void {
    settleEach(deliveries, (delivery) => this.handle(delivery))
  }

  /** A message that throws comes again whole. So nothing is answered or dead-lettered until every event has a fate. */
  private async handle({ subject, data }: Delivery): Promise<void> {
    const sender = readEventSubject(subject) as Principal
    const inTurn = this.turns.get(sender.name)!
    const events = eventsIn(data)
    let failure: Error | undefined
    const answers = await inTurn.map(events, async (event) =>
      failure ? undefined : this.plan(sender, event).catch((error: Error) => void (failure = error)),
    )
    if (failure) throw failure
    for (const [index, answer] of answers.entries()) {
      if (answer!.error) await this.deadLetter(sender.name, events[index]!, answer!.error)
      this.runtime.bus.publish(answerSubject(sender, EVENT_INBOX), JSON.stringify(answer))
    }
  }

  /** Throws only if it is worth trying again. */
  private async plan(sender: Principal, event: Uint8Array): Promise<WireAnswer> {
    const answer: WireAnswer = { id: null }
    try {
      const value = parseJson(event)
      answer.id = idOf(value)
      this.runtime.revocations.assertGood(sender)
      if (Array.isArray(value)) {
        const message = `A batch may hold at most ${limits.callsPerMessage} events, and no other batch`
        throw new HoldpointError('invalid_request', message)
      }
      const { id, data } = validate(compiled(eventSchema), value, 'The event is invalid')
      if ((data.idempotencyKey ?? id) !== id) {
        throw new HoldpointError(
          'invalid_request',
          "An event's id is its idempotency key; data.idempotencyKey may not differ",
        )
      }
      const deadline = usualDeadline() + 3 * this.runtime.config.settings.policyTimeoutMs
      answer.data = await this.planner.plan(
        sender,
        { ...data, idempotencyKey: id },
        { callId: 'event', deadline, byEvent: true },
      )
    } catch (error) {
      answer.id ??= idInRefused(event)
      answer.error = toWireError(error, this.runtime.log)
      if (isTransient(error)) throw error
    }
    return answer
  }

  private async deadLetter(agent: string, data: Uint8Array, { code, message }: WireError): Promise<void> {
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
