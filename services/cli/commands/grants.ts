import type { Command } from 'commander'
import { HoldpointError, limits, readText, type GrantOwner } from '#protocol'
import { run, type Context } from '../context.js'

type Options = Pick<GrantOwner, 'tenant'>

export function addGrantCommands(program: Command): void {
  const grants = program.command('grants').description('users’ refresh tokens, for connections')
  const command = (name: string, description: string): Command =>
    grants
      .command(name)
      .description(description)
      .argument('<connection>')
      .argument('<user>')
      .option('--tenant <tenant>', 'the tenant of the user’s actions')

  command('put', 'store a user’s refresh token, which is read from standard input').action(run(put))
  command('remove', 'forget a user’s refresh token, and the access tokens that came from it').action(run(remove))
}

async function put(context: Context, connection: string, user: string, { tenant }: Options): Promise<void> {
  // A terminal would show the token as it is typed.
  const text = process.stdin.isTTY ? '' : await readText(process.stdin, limits.refreshTokenLength + 2)
  if (text === undefined) throw new HoldpointError('usage', 'Standard input is too long to be a refresh token')
  const refreshToken = text.trim()
  if (!refreshToken) throw new HoldpointError('usage', 'Pipe the refresh token to standard input')
  const owner = await context.withGate((gate) => gate.call('putGrant', { connection, user, tenant, refreshToken }))
  context.show(owner, () => `Stored the grant of ${describe(owner)}.`)
}

async function remove(context: Context, connection: string, user: string, { tenant }: Options): Promise<void> {
  const answer = await context.withGate((gate) => gate.call('removeGrant', { connection, user, tenant }))
  // A mistyped name must not look like a revocation.
  if (!answer.removed) throw new HoldpointError('not_found', `There is no grant of ${describe(answer)}`)
  context.show(answer, () => `Removed the grant of ${describe(answer)}.`)
}

function describe({ connection, user, tenant }: GrantOwner): string {
  return `${user}${tenant === undefined ? '' : ` in ${tenant}`} for ${connection}`
}
