import { Database } from '#read-model'
import { LogReader, startService, type Environment, type Service } from '#service'
import { CommandsController } from './commands.controller.js'
import { Leaders } from './leading/leaders.js'

export function startActionLedger(environment: Environment, database: Database): Promise<Service> {
  return startService('action-ledger', environment, {
    controllers: [CommandsController],
    providers: [Leaders, LogReader, { provide: Database, useValue: database }],
  })
}
