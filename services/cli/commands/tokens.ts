import { existsSync } from 'node:fs'
import { Argument, type Command } from 'commander'
import type { Session } from '#client'
import { IssuedTokens } from '#keys'
import {
  HoldpointError,
  limits,
  messageOf,
  readClaims,
  roles,
  TOKEN_ID,
  type AnswerOf,
  type RevokeRequest,
  type Role,
  type TokenEntry,
} from '#protocol'
import { run, type Context } from '../context.js'
import { count, note, relative, table } from '../output.js'

type Revoked = Omit<AnswerOf<'revokeToken'>, 'nextCursor'>

export function addTokenCommands(program: Command): void {
  const token = program
    .command('token')
    .description('print a new token, or list or revoke tokens')
    .addArgument(new Argument('<role>').choices(roles))
    .argument('<name>', 'the agent or approver, or any name for the other roles')
    .option('--tenant <tenant>', 'bind the new token to one tenant')
    .hook('preSubcommand', (command) => {
      if (command.opts().tenant !== undefined) throw new HoldpointError('usage', '--tenant is only for a new token')
    })
    .action(run(issue))
  token.command('list').description('list the tokens that were issued, used or revoked').action(run(list))
  token
    .command('revoke')
    .description('revoke a token for good, and close its connections')
    .argument('<id>', 'its id, or the token itself')
    .option('--cancel-open', 'also cancel the open actions that it planned')
    .option('--force', 'revoke an id that is not in the list')
    .action(run(revoke))
}

async function issue(context: Context, role: Role, name: string, { tenant }: { tenant?: string }): Promise<void> {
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
  const token = context.tokens().issue({ role, name, tenant })
  const claims = readClaims(token)
  try {
    new IssuedTokens(folder.keys).add(claims)
  } catch (error) {
    note(`The token ${claims.tokenId} will be listed only once it has been used: ${messageOf(error)}`)
  }
  context.show({ token, tokenId: claims.tokenId }, () => token)
}

async function list(context: Context): Promise<void> {
  const known = new Map<string, TokenEntry>()
  await context.withGate(async (gate) => {
    let cursor: string | undefined
    do {
      const page = await gate.call('listTokens', { cursor })
      for (const entry of page.items) known.set(entry.tokenId, entry)
      cursor = page.nextCursor ?? undefined
    } while (cursor)
  })
  // A gateway on another machine does not see this folder.
  const issued = new IssuedTokens(context.folder.keys)
  for (const tokenId of issued.ids())
    known.set(tokenId, { tokenId, ...(await issued.get(tokenId)), ...known.get(tokenId) })
  const sinceOf = ({ issuedAt, firstUsedAt, revokedAt }: TokenEntry): string =>
    issuedAt ?? firstUsedAt ?? revokedAt ?? ''
  const items = [...known.values()].sort((a, b) => sinceOf(b).localeCompare(sinceOf(a)))
  const rows = items.map(({ tokenId, role, name, tenant, issuedAt, firstUsedAt, revokedAt, revokedBy }) => [
    ...[tokenId, role, name, tenant, issuedAt && relative(issuedAt), firstUsedAt && relative(firstUsedAt)],
    revokedAt && `${relative(revokedAt)} by ${revokedBy}`,
  ])
  const header = ['ID', 'ROLE', 'NAME', 'TENANT', 'ISSUED', 'FIRST USED', 'REVOKED']
  context.show({ items }, () => (items.length > 0 ? table([header, ...rows]) : 'No token has been issued or used.'))
}

async function revoke(
  context: Context,
  given: string,
  options: Pick<RevokeRequest, 'force' | 'cancelOpen'>,
): Promise<void> {
  const text = given.trim()
  const tokenId = text.startsWith('hp1_') ? readClaims(text).tokenId : text.toLowerCase()
  // What was given may be a secret, so it is not repeated.
  if (!TOKEN_ID.test(tokenId))
    throw new HoldpointError(
      'usage',
      "Give a token's id, which is 12 hex digits in `holdpoint token list`, or the token",
    )
  // An id that comes from a token, or from this folder's own notes, is not mistyped.
  const issued = await new IssuedTokens(context.folder.keys).get(tokenId)
  const force = options.force ?? (text.startsWith('hp1_') || issued !== undefined)
  const revoked = await context.withGate((gate) => revokeAt(gate, { ...options, tokenId, force }))
  revoked.token = { ...issued, ...revoked.token }
  context.show(revoked, () => describe(revoked, options.cancelOpen))
}

async function revokeAt(gate: Session, request: RevokeRequest): Promise<Revoked> {
  const [cancelled, unattributed] = [new Set<string>(), new Set<string>()]
  for (let cursor: string | undefined; ;) {
    const page = await gate.call('revokeToken', { ...request, cursor }, limits.waitMs)
    for (const actionId of page.cancelled) cancelled.add(actionId)
    for (const actionId of page.unattributed) unattributed.add(actionId)
    if (!page.nextCursor) return { token: page.token, cancelled: [...cancelled], unattributed: [...unattributed] }
    cursor = page.nextCursor
  }
}

function describe({ token: { tokenId, role, name }, cancelled, unattributed }: Revoked, cancelOpen = false): string {
  const lines = [
    role
      ? `The token ${tokenId} of the ${role} ${name} is revoked.`
      : `The id ${tokenId} is revoked. The gate has never met a token that has it.`,
  ]
  if (cancelOpen) lines.push(`Cancelled ${count(cancelled.length, 'open action')}.`)
  if (unattributed.length > 0) {
    const left = `Left ${count(unattributed.length, 'open action')} of ${name} whose token is not on record`
    lines.push(`${left}; it may have been this one. Check them, and use \`holdpoint cancel\`:`, ...unattributed)
  }
  return lines.join('\n')
}
