import { LedgerClient, Presenter, ReviewCopies, startService, type Environment, type Service } from '#service'
import { ExecutionsController } from './executions.controller.js'
import { Launcher } from './launcher.js'

export function startCapabilityExecutor(environment: Environment): Promise<Service> {
  return startService('capability-executor', environment, {
    controllers: [ExecutionsController],
    providers: [Launcher, LedgerClient, Presenter, ReviewCopies],
  })
}
