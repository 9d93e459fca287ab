import { productionIssues, type Config } from '#config'
import { serviceNames, type ServiceName } from '#keys'
import { errorWithIssues, type Issue } from '#protocol'
import type { DataFolder } from '../data-folder.js'
import { checkDatabase } from './database.js'
import { checkKeys } from './keys.js'
import { checkServers } from './nats.js'

export function usesDatabase(service?: ServiceName): boolean {
  return !service || service === 'gateway' || service === 'action-ledger'
}

/** The reasons that can be seen without asking a server. Without `service`, they are those of the whole gate. */
export function settingIssues(config: Config, service?: ServiceName): Issue[] {
  const embedded = { path: 'DATABASE_URL', message: 'must name a real PostgreSQL server in production' }
  return [...productionIssues(config), ...(usesDatabase(service) && !process.env.DATABASE_URL ? [embedded] : [])]
}

/** With `production: true`, refuses with every reason. It runs before anything is made or started. */
export async function assertFitForProduction(config: Config, folder: DataFolder, service?: ServiceName): Promise<void> {
  if (!config.settings.production) return
  const [natsUrl, databaseUrl] = [process.env.NATS_URL, process.env.DATABASE_URL]
  const checks = await Promise.all([
    // The embedded server is always configured to fsync.
    natsUrl ? checkServers({ url: natsUrl, keys: folder.keys, service: service ?? 'gateway' }) : [],
    databaseUrl && usesDatabase(service) ? checkDatabase(databaseUrl) : [],
  ])
  const failed = [...checkKeys(folder, service ? [service] : serviceNames), ...checks.flat()].filter(({ ok }) => !ok)
  const issues = [
    ...settingIssues(config, service),
    ...failed.map(({ area, detail, remedy }) => ({ path: area, message: `${detail} ${remedy}` })),
  ]
  if (issues.length > 0) throw errorWithIssues('config_invalid', 'Refusing to start in production', issues, Infinity)
}
