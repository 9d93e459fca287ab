import type { ServiceName } from '#keys'
import { HoldpointError } from '#protocol'
import { assertFitForProduction } from '../checks/production.js'
import type { Context } from '../context.js'
import { createLog, Host, urlOf, type Address } from './host.js'
import { connectDatabase, services } from './services.js'

function required(variable: string, service: string): string {
  const value = process.env[variable]
  if (value) return value
  throw new HoldpointError('usage', `${service} needs ${variable}. To run everything embedded, use \`holdpoint up\`.`)
}

export async function serve(context: Context, service: ServiceName, { host: address, port }: Address): Promise<void> {
  const natsUrl = required('NATS_URL', service)
  const [config, start] = await Promise.all([context.loadConfig(), services[service]()])
  await assertFitForProduction(config, context.folder, service)
  const host = new Host(createLog(true, service))
  await host.run(async () => {
    const environment = { config, keys: context.folder.keys, natsUrl, log: createLog(true), halt: host.halt }
    const started = await host.keep(
      start(environment, () => host.keep(connectDatabase(required('DATABASE_URL', service)))),
    )
    const url = started.listen && urlOf({ host: address, port: await started.listen(address, port) })
    context.show({ service, url }, () => `${service} is ready${url ? ` at ${url}` : ''}`)
  })
}
