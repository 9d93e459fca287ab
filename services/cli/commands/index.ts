import type { Command } from 'commander'

/** By the commands that each adds, in the order of the help. */
const groups: [names: string, load: () => Promise<(program: Command) => void>][] = [
  ['init', async () => (await import('./setup.js')).addSetupCommands],
  ['token', async () => (await import('./tokens.js')).addTokenCommands],
  ['keys', async () => (await import('./keys.js')).addKeyCommands],
  ['keys', async () => (await import('./split-keys.js')).addSplitKeysCommands],
  ['nats', async () => (await import('./nats.js')).addNatsCommands],
  ['migrate', async () => (await import('./migrate.js')).addMigrateCommands],
  ['up serve', async () => (await import('./hosting.js')).addHostingCommands],
  [
    'pending list show standing cancel settle dead-letters',
    async () => (await import('./actions.js')).addActionCommands,
  ],
  ['approve deny', async () => (await import('./votes.js')).addVoteCommands],
  ['run runner runs', async () => (await import('./runs.js')).addRunCommands],
  ['pause resume', async () => (await import('./pause.js')).addPauseCommands],
  ['inbox-link', async () => (await import('./inbox.js')).addInboxCommands],
  ['grants', async () => (await import('./grants.js')).addGrantCommands],
  ['mcp', async () => (await import('./mcp.js')).addMcpCommands],
  ['hook', async () => (await import('./hook.js')).addHookCommands],
  ['policy', async () => (await import('./policy.js')).addPolicyCommands],
  ['receipts', async () => (await import('./receipts.js')).addReceiptCommands],
  ['backup restore recovery', async () => (await import('./backups.js')).addBackupCommands],
  ['doctor', async () => (await import('./doctor.js')).addDoctorCommands],
]

/** Loading code is most of a command's time, so only the group that is called is loaded. Help and mistakes get them all. */
export async function addCommands(program: Command, args: string[]): Promise<void> {
  const name = wordAfterGlobals(args)
  const called = groups.filter(([names]) => names.split(' ').includes(name))
  for (const add of await Promise.all((called.length > 0 ? called : groups).map(([, load]) => load()))) add(program)
}

function wordAfterGlobals([first = '', ...rest]: string[]): string {
  if (first === '--data' || first === '--config') return wordAfterGlobals(rest.slice(1))
  return /^--(json$|data=|config=)/.test(first) ? wordAfterGlobals(rest) : first
}
