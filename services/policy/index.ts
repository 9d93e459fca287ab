import {
  CheckpointStore,
  LedgerClient,
  Presenter,
  ReviewCopies,
  startService,
  StreamAssignments,
  type Environment,
  type Service,
} from '#service'
import { Assessor } from './assessor.js'
import { CallsController } from './calls.controller.js'
import { EventsController } from './events.controller.js'
import { PlanWriter } from './plan-writer.js'
import { Planner } from './planner.js'
import { RevisionsController } from './revisions.controller.js'
import { RunLinks } from './run-links.js'
import { TermsWriter } from './terms.js'

export function startPolicy(environment: Environment): Promise<Service> {
  return startService('policy', environment, {
    controllers: [CallsController, EventsController, RevisionsController],
    providers: [
      CheckpointStore,
      Assessor,
      Planner,
      PlanWriter,
      RunLinks,
      TermsWriter,
      StreamAssignments,
      LedgerClient,
      Presenter,
      ReviewCopies,
    ],
  })
}
