import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { Argument, type Command } from 'commander'
import { HoldpointError, roles, type Role } from '#protocol'
import { CONFIG_FILE, run, type Context } from '../context.js'
import { note, pour } from '../output.js'
import { STARTER_CONFIG } from '../starter.js'

export function addSetupCommands(program: Command): void {
  program.command('init').description('write a starter configuration').action(run(init))
  program
    .command('token')
    .description('print a new token')
    .addArgument(new Argument('<role>').choices(roles))
    .argument('<name>', 'the agent or approver, or any name for the other roles')
    .option('--tenant <tenant>', 'bind the token to one tenant')
    .action(run(token))
  program
    .command('keys')
    .description('keys, for deployment')
    .command('init')
    .description('make the keys')
    .action(run(initKeys))
  program
    .command('nats')
    .description('NATS, for deployment')
    .command('config')
    .description('print the configuration for your own nats-server; it holds secrets')
    .option('--listen <host:port>', 'where the server listens', '127.0.0.1:4222')
    .option('--store <dir>', 'where it keeps JetStream (default: the data folder)')
    .action(run(printNatsConfig))
}

function init(context: Context): void {
  const file = resolve(context.nearConfig ?? CONFIG_FILE)
  if (existsSync(file)) throw new HoldpointError('usage', `${file} already exists, and is left as it is`)
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, STARTER_CONFIG, { flag: 'wx' })
  context.show({ file }, () => `Wrote ${file}. Edit it, then start the gate with \`holdpoint up\`.`)
}

async function token(context: Context, role: Role, name: string, { tenant }: { tenant?: string }): Promise<void> {
  const { label, validate } = await import('#schemas')
  validate(label.max(128), name, 'The name is invalid', 'usage')
  validate(label.max(128).optional(), tenant, 'The tenant is invalid', 'usage')
  const { folder } = context
  const configFile = context.namedConfig ?? folder.running()?.configFile ?? context.configFile
  const isListed = role === 'agent' || role === 'approver'
  if (isListed && (context.namedConfig || existsSync(configFile)))
    (await context.loadConfig(configFile)).assertListed({ role, name })
  // A token may come before the first `up`, but not from a mistyped --data in some folder that has no gate.
  if (!folder.keys.exists && existsSync(configFile) && folder.prepare()) note(`Made new keys in ${folder.keys.path}`)
  const made = context.tokens().issue({ role, name, tenant })
  context.show({ token: made }, () => made)
}

function initKeys(context: Context): void {
  const { path } = context.folder.keys
  const created = context.folder.prepare()
  context.show({ path, created }, () =>
    created
      ? `Made the keys in ${path}. Back them up: nothing can be read without them.`
      : `${path} already holds keys.`,
  )
}

async function printNatsConfig(
  { folder }: Context,
  { listen, store }: { listen: string; store?: string },
): Promise<void> {
  const { natsConfig } = await import('#topology')
  await pour(natsConfig(folder.ownKeys(), { listen, storeDir: store ?? folder.path }))
}
