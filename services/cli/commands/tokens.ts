import { existsSync } from 'node:fs'
import { Argument, type Command } from 'commander'
import { roles, type Role } from '#protocol'
import { run, type Context } from '../context.js'
import { note } from '../output.js'

export function addTokenCommands(program: Command): void {
  program
    .command('token')
    .description('print a new token')
    .addArgument(new Argument('<role>').choices(roles))
    .argument('<name>', 'the agent or approver, or any name for the other roles')
    .option('--tenant <tenant>', 'bind the token to one tenant')
    .action(run(token))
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
