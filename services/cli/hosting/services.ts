import type { ServiceName } from '#keys'
import type { Database } from '#read-model'
import type { Environment, Service } from '#service'

export interface Hosted extends Service {
  /** Only the gateway has a port. */
  listen?: (host: string, port: number) => Promise<number>
}

type Start = (environment: Environment, database: () => Promise<Database>) => Promise<Hosted>

/** Each service is loaded only by a process that runs it. */
export const services: Record<ServiceName, () => Promise<Start>> = {
  policy: async () => (await import('../../policy/index.js')).startPolicy,
  'approval-broker': async () => (await import('../../approval-broker/index.js')).startApprovalBroker,
  'capability-executor': async () => (await import('../../capability-executor/index.js')).startCapabilityExecutor,
  'action-ledger': async () => withDatabase((await import('../../action-ledger/index.js')).startActionLedger),
  gateway: async () => withDatabase((await import('../../gateway/index.js')).startGateway),
}

function withDatabase(start: (environment: Environment, database: Database) => Promise<Hosted>): Start {
  return async (environment, database) => start(environment, await database())
}

export async function connectDatabase(url: string, poolSize = 4, isEmbedded = false): Promise<Database> {
  return (await import('#read-model')).Database.connect(url, poolSize, isEmbedded)
}
