import { checkRules, type Config } from '#config'
import { serviceNames, type ServiceName } from '#keys'
import { diagnoseChannels } from '../../approval-broker/index.js'
import type { Context } from '../context.js'
import { count } from '../output.js'
import { checksOf, type Check } from './check.js'
import { checkDatabase } from './database.js'
import { checkKeys } from './keys.js'
import { checkServers, checkStreams } from './nats.js'
import { settingIssues, usesDatabase } from './production.js'

/** Everything that the whole gate needs, or one service. It changes nothing and sends nothing. */
export async function checkDeployment(context: Context, service?: ServiceName): Promise<Check[]> {
  const { folder } = context
  let config: Config | undefined
  const loaded = await context.loadConfig().then(
    (found) => checkConfig((config = found), context.configFile),
    (error: unknown) => [checksOf('config').fail('file', error, 'Nothing starts until it loads.')],
  )
  const url = process.env.NATS_URL || folder.running()?.natsUrl
  const nats = url ? { url, keys: folder.keys, service: service ?? 'gateway' } : undefined
  const databaseUrl = usesDatabase(service) && process.env.DATABASE_URL
  const needsKeys = folder.keys.exists || url || config?.settings.production
  const checks = await Promise.all([
    nats ? checkStreams(nats) : [],
    nats ? checkServers(nats) : [],
    databaseUrl ? checkDatabase(databaseUrl) : [],
    config && (!service || service === 'approval-broker') ? checkChannels(config) : [],
  ])
  return [
    ...loaded,
    ...(needsKeys ? checkKeys(folder, service ? [service] : serviceNames) : []),
    ...checks.flat(),
    ...(config ? checkProduction(config, service) : []),
  ]
}

function checkConfig(config: Config, file: string): Check[] {
  const { pass, advise, fail } = checksOf('config')
  const findings = checkRules(config).filter(({ code }) => code !== 'production')
  return [
    pass('file', `${file} has ${count(config.rules.length, 'rule')}`),
    ...findings.map(({ level, code, message }) =>
      (level === 'error' ? fail : advise)(code, `${message}.`, 'Change the policy, and run `holdpoint policy check`.'),
    ),
  ]
}

function checkProduction(config: Config, service?: ServiceName): Check[] {
  const { pass, advise, fail } = checksOf('production')
  const { production } = config.settings
  const issues = settingIssues(config, service)
  if (issues.length === 0) return [pass('settings', production ? 'fit for production' : 'fit for `production: true`')]
  return issues.map(({ path, message }) =>
    production
      ? fail(path, `${message}.`, 'The gate does not start until then.')
      : advise(path, `${message}.`, 'It matters once you set `production: true`.'),
  )
}

async function checkChannels(config: Config): Promise<Check[]> {
  return (await diagnoseChannels(config)).map((found) => ({
    area: found.channel,
    ...found,
    ...(!found.ok && { remedy: `Check channels.${found.channel} against docs/${found.channel}.md.` }),
  }))
}
