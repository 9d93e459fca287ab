import { Claims, LedgerClient, Presenter, ReviewCopies, startService, type Environment, type Service } from '#service'
import { Channels } from './channels/channels.js'
import { Courier } from './delivering/courier.js'
import { DeliveriesController } from './delivering/deliveries.controller.js'
import { AnswersController } from './voting/answers.controller.js'
import { BallotBox } from './voting/ballot-box.js'
import { VotesController } from './voting/votes.controller.js'

export { diagnoseChannels } from './channels/modules.js'

export function startApprovalBroker(environment: Environment): Promise<Service> {
  return startService('approval-broker', environment, {
    controllers: [VotesController, AnswersController, DeliveriesController],
    providers: [BallotBox, Channels, Courier, Claims, LedgerClient, Presenter, ReviewCopies],
  })
}
