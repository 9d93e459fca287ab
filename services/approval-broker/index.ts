import { LedgerClient, Presenter, ReviewCopies, startService, type Environment, type Service } from '#service'
import { BallotBox } from './ballot-box.js'
import { DeliveriesController } from './deliveries.controller.js'
import { VotesController } from './votes.controller.js'

export function startApprovalBroker(environment: Environment): Promise<Service> {
  return startService('approval-broker', environment, {
    controllers: [VotesController, DeliveriesController],
    providers: [BallotBox, LedgerClient, Presenter, ReviewCopies],
  })
}
