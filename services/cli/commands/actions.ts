import { Argument, Option, type Command } from 'commander'
import {
  actionStatuses,
  clip,
  HoldpointError,
  limits,
  type Action,
  type ActionFilter,
  type DeadLetter,
  type Outcome,
  type Page,
} from '#protocol'
import { run, wholeNumber, type Context } from '../context.js'
import { describeAction, describeList, describeOutcome, describePending, describeStandings } from '../describe.js'
import { table } from '../output.js'

type ListOptions = ActionFilter & { all?: true }

export function addActionCommands(program: Command): void {
  const listing = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .option('--agent <name>')
      .option('--tool <name>')
      .option('--user <name>')
      .option('--tenant <name>')
      .option('--resource <name>')
      .option('--since <time>', 'an ISO 8601 date or time')
      .option('--limit <number>', 'how many to show (default: 50)', wholeNumber(1, limits.pageSize))
      .option('--cursor <cursor>', 'continue an earlier page')
      .option('--all', 'show every page')
  const onAction = (name: string, description: string): Command =>
    program.command(name).description(description).argument('<id>')

  listing('pending', 'list the open approvals').action(
    run((context, options: ListOptions) =>
      list(context, { ...options, status: 'pending_approval' }, describePending, 'Nothing awaits approval.'),
    ),
  )
  listing('list', 'list actions, newest first')
    .addOption(new Option('--status <status>').choices(actionStatuses))
    .action(run((context, options: ListOptions) => list(context, options, describeList, 'There are no such actions.')))
  onAction('show', 'show an action, its input and its receipts').action(run(show))
  const standing = program.command('standing').description('standing approvals')
  standing
    .command('list')
    .description('list those that can still be used')
    .action(run((context) => list(context, { standing: true, all: true }, describeStandings, 'There are none.')))
  standing
    .command('revoke')
    .description('revoke the one that was given on an action')
    .argument('<id>')
    .action(run(revoke))
  onAction('cancel', 'cancel an action that has not started').option('--reason <text>').action(run(cancel))
  onAction('settle', 'record what became of an action whose outcome is unknown')
    .addArgument(new Argument('<outcome>').choices(['succeeded', 'failed']))
    .option('--reason <text>')
    .action(run(settle))
  program.command('dead-letters').description('list the published events that were refused').action(run(deadLetters))
}

async function allPages<Item>(read: (cursor?: string) => Promise<Page<Item>>, cursor?: string): Promise<Page<Item>> {
  const items: Item[] = []
  do {
    const page = await read(cursor)
    items.push(...page.items)
    cursor = page.nextCursor ?? undefined
  } while (cursor)
  return { items, nextCursor: null }
}

async function list(
  context: Context,
  { all, ...filter }: ListOptions,
  describe: (actions: Action[]) => string,
  whenEmpty: string,
): Promise<void> {
  const page = await context.withGate((gate) =>
    all
      ? allPages((cursor) => gate.call('list', { ...filter, cursor, limit: limits.pageSize }), filter.cursor)
      : gate.call('list', filter),
  )
  context.show(page, ({ items, nextCursor }) => {
    if (items.length === 0) return whenEmpty
    return describe(items) + (nextCursor ? '\n\nThere are more. Pass --all, or a filter.' : '')
  })
}

async function show(context: Context, actionId: string): Promise<void> {
  const [action, { items }] = await context.withGate((gate) =>
    Promise.all([gate.call('get', { actionId }), gate.call('receipts', { actionId })]),
  )
  context.show({ ...action, receipts: items }, describeAction)
}

async function revoke(context: Context, actionId: string): Promise<void> {
  context.show(await context.withGate((gate) => gate.call('revoke', { actionId })), (action) =>
    describeStandings([action]),
  )
}

async function cancel(context: Context, actionId: string, { reason }: { reason?: string }): Promise<void> {
  const action = await context.withGate((gate) => gate.call('cancel', { actionId, reason }))
  if (action.status === 'cancelled') return context.show(action, describeOutcome)
  throw new HoldpointError('action_ended', `It is too late to cancel ${actionId}: its status is ${action.status}`, {
    actionStatus: action.status,
  })
}

async function settle(
  context: Context,
  actionId: string,
  status: Outcome,
  { reason }: { reason?: string },
): Promise<void> {
  context.show(await context.withGate((gate) => gate.call('settle', { actionId, status, reason })), describeOutcome)
}

async function deadLetters(context: Context): Promise<void> {
  const page = await context.withGate((gate) => allPages<DeadLetter>((cursor) => gate.call('deadLetters', { cursor })))
  context.show(page, ({ items }) => {
    if (items.length === 0) return 'No event has been refused.'
    return table([
      ['AT', 'AGENT', 'CODE', 'WHY'],
      ...items.map(({ at, agent, code, message }) => [at, agent, code, clip(message, 160)]),
    ])
  })
}
