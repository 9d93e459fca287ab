import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { createJiti } from 'jiti'
import * as zod from 'zod'
import { errorWithIssues, HoldpointError, messageOf } from '#protocol'
import * as holdpoint from '#holdpoint'
import { validate } from '#schemas'
import { Config } from './config.js'
import { crossCheck } from './cross-checks.js'
import { configSchema } from './schema.js'

export function parseConfig(value: unknown, source = 'The configuration'): Config {
  const lead = `${source} is invalid`
  const config = new Config(validate(configSchema, value, lead, 'config_invalid'))
  const issues = crossCheck(config.settings, config.people)
  if (issues.length > 0) throw errorWithIssues('config_invalid', lead, issues)
  return config
}

export async function loadConfig(file: string): Promise<Config> {
  const path = resolve(file)
  if (!existsSync(path)) {
    throw new HoldpointError(
      'config_invalid',
      `There is no ${path}. Write one with \`holdpoint init\`, or pass --config.`,
    )
  }
  const exported = await importConfig(path).catch((cause: unknown) => {
    throw new HoldpointError('config_invalid', `${path} could not be loaded: ${messageOf(cause)}`, { cause })
  })
  if (!('default' in exported)) {
    throw new HoldpointError('config_invalid', `${path} must end with \`export default defineConfig({ … })\``)
  }
  return parseConfig(exported.default, path)
}

/** `holdpoint`, and `zod` unless the project has its own, come from this installation, so a bare folder is enough. */
async function importConfig(path: string): Promise<{ default?: unknown }> {
  const hasZod = createJiti(path).esmResolve('zod', { try: true }) !== undefined
  const virtualModules = hasZod ? { holdpoint } : { holdpoint, zod }
  // No cache on disk: a configuration can hold secrets.
  return createJiti(path, { virtualModules, fsCache: false, moduleCache: false, interopDefault: false }).import(path)
}
