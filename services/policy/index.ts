import { LedgerClient, Presenter, ReviewCopies, startService, type Environment, type Service } from '#service'
import { CallsController } from './calls.controller.js'
import { EventsController } from './events.controller.js'
import { Planner } from './planner.js'
import { StreamAssignments } from './stream-assignments.js'

export function startPolicy(environment: Environment): Promise<Service> {
  return startService('policy', environment, {
    controllers: [CallsController, EventsController],
    providers: [Planner, StreamAssignments, LedgerClient, Presenter, ReviewCopies],
  })
}
