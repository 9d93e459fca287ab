import {
  CheckpointStore,
  Claims,
  LedgerClient,
  Presenter,
  ReviewCopies,
  RunOutput,
  startService,
  StreamAssignments,
  type Environment,
  type Service,
} from '#service'
import { CheckpointsController } from './checkpoints/checkpoints.controller.js'
import { Connections } from './connections/connections.js'
import { GrantStore } from './connections/grant-store.js'
import { GrantTokens } from './connections/grant-tokens.js'
import { GrantsController } from './connections/grants.controller.js'
import { ExecutionsController } from './executions.controller.js'
import { HostedController } from './hosted/hosted.controller.js'
import { Results } from './hosted/results.js'
import { ToolHost } from './hosted/tool-host.js'
import { Launcher } from './launcher.js'
import { RunsController } from './runs.controller.js'

export function startCapabilityExecutor(environment: Environment): Promise<Service> {
  return startService('capability-executor', environment, {
    controllers: [ExecutionsController, HostedController, GrantsController, CheckpointsController, RunsController],
    providers: [
      Launcher,
      CheckpointStore,
      Connections,
      GrantStore,
      GrantTokens,
      Claims,
      ToolHost,
      Results,
      LedgerClient,
      Presenter,
      ReviewCopies,
      RunOutput,
      StreamAssignments,
    ],
  })
}
