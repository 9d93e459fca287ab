import { Database } from '#read-model'
import {
  LedgerClient,
  LogReader,
  Presenter,
  ReviewCopies,
  RunOutput,
  startService,
  type Environment,
  type Service,
} from '#service'
import { Census } from './census/census.js'
import { Doorman } from './doorman.js'
import { Callers } from './http/callers.js'
import { Entrance } from './http/entrance.js'
import { HttpServer } from './http/http-server.js'
import { inboxProviders } from './inbox/inbox.js'
import { ActionReader } from './reading/action-reader.js'
import { LogPages } from './reading/log-pages.js'
import { ProofsController } from './reading/proofs.controller.js'
import { ReadsController } from './reading/reads.controller.js'
import { RunReader } from './runs/run-reader.js'
import { RunsController } from './runs/runs.controller.js'
import { Bouncer } from './tokens/bouncer.js'
import { OpenActions } from './tokens/open-actions.js'
import { Register } from './tokens/register.js'
import { TokensController } from './tokens/tokens.controller.js'
import { Anchoring } from './verifying/anchoring.js'
import { LogWatch } from './verifying/log-watch.js'

export interface Gateway extends Service {
  /** Opens the HTTP port, and gives the one that it got. */
  listen(host: string, port: number): Promise<number>
}

export async function startGateway(environment: Environment, database: Database): Promise<Gateway> {
  const service = await startService('gateway', environment, {
    controllers: [ReadsController, ProofsController, RunsController, TokensController],
    providers: [
      ...[Doorman, HttpServer, Entrance, Callers, ActionReader, LogPages, RunReader],
      ...[Bouncer, OpenActions, Register],
      ...[LogWatch, Anchoring],
      ...inboxProviders,
      Census,
      ...[LedgerClient, LogReader, Presenter, ReviewCopies, RunOutput],
      { provide: Database, useValue: database },
    ],
  })
  const http = service.app.get(HttpServer)
  // The requests in hand may need this gateway's own handlers, so those stop after them.
  return {
    ...service,
    listen: (host, port) => http.listen(host, port),
    stop: () => http.stop().finally(() => service.stop()),
  }
}
