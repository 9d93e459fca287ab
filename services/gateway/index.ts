import { Database } from '#read-model'
import {
  LedgerClient,
  LogReader,
  Presenter,
  ReviewCopies,
  startService,
  type Environment,
  type Service,
} from '#service'
import { Doorman } from './doorman.js'
import { HttpServer } from './http/http-server.js'
import { ActionReader } from './reading/action-reader.js'
import { LogPages } from './reading/log-pages.js'
import { ReadsController } from './reading/reads.controller.js'

export interface Gateway extends Service {
  /** Opens the HTTP port, and gives the one that it got. */
  listen(host: string, port: number): Promise<number>
}

export async function startGateway(environment: Environment, database: Database): Promise<Gateway> {
  const service = await startService('gateway', environment, {
    controllers: [ReadsController],
    providers: [
      ...[Doorman, HttpServer, ActionReader, LogPages],
      ...[LedgerClient, LogReader, Presenter, ReviewCopies],
      { provide: Database, useValue: database },
    ],
  })
  return { ...service, listen: (host, port) => service.app.get(HttpServer).listen(host, port) }
}
