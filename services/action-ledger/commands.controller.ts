import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { HoldpointError, invalidCapability } from '#protocol'
import type { LedgerCall, WorkCall } from '#service'
import { answerEach, type Call } from '#transport'
import { COMMANDS, Leaders } from './leading/leaders.js'
import { replyOf } from './replies.js'

type Request = LedgerCall | WorkCall | { type: 'sync' }

/** A service that is taken over cannot do another's part. */
const commandsOf: Record<string, Request['type'][] | undefined> = {
  policy: ['plan', 'read'],
  'approval-broker': ['vote', 'edit', 'revoke', 'cancel', 'delivery', 'tick'],
  'capability-executor': ['resume', 'use', 'start', 'report', 'abort', 'settle', 'read', 'work', 'progress', 'stop'],
  gateway: ['read', 'sync'],
}

@Controller()
export class CommandsController {
  constructor(private readonly leaders: Leaders) {}

  @EventPattern(COMMANDS)
  commands(calls: Call<Request>[]): void {
    answerEach(calls, async ({ operation, sender, data, deadline }) => {
      if (!commandsOf[sender.name]?.includes(data.type)) {
        throw new HoldpointError('forbidden', `${sender.name} may not send the command ${data.type}`)
      }
      const term = this.leaders.termFor(operation)
      if (data.type === 'sync') return term.sync()
      if (data.type === 'work') return term.workOffers.take(data)
      if (data.type === 'read') return replyOf(term.ledgerKey, data, await term.read(data, deadline))
      if (data.type === 'use' && data.capability !== undefined) {
        data.generation = term.ledgerKey.generationOf(data.actionId, data.capability)
        if (data.generation === undefined) throw invalidCapability()
      }
      if (data.type === 'plan') term.losses.mark(data)
      const decided = await term.writer.submit(data, deadline)
      // An agent that asks after its action need not wait for a timer to start a poll that is due.
      if (data.type === 'resume' && decided.transition.action) term.dispatcher.note(decided.transition.action)
      return replyOf(term.ledgerKey, data, decided)
    })
  }
}
