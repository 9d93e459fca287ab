import type { Command } from 'commander'
import { Tickets } from '#keys'
import { HoldpointError } from '#protocol'
import { run, type Context } from '../context.js'

export function addInboxCommands(program: Command): void {
  program
    .command('inbox-link')
    .description('print a link that signs an approver in to the inbox, once, within 10 minutes')
    .argument('<name>', 'the approver')
    .action(run(printLink))
}

/** It takes the key that makes tokens, so whoever can print a link could already act as that approver. */
async function printLink(context: Context, name: string): Promise<void> {
  const { folder } = context
  const running = folder.running()
  const config = await context.loadConfig(context.namedConfig ?? running?.configFile)
  config.assertListed({ role: 'approver', name })
  const origin = config.settings.publicUrl ?? running?.url
  if (!origin) {
    const remedy = 'Start one with `holdpoint up`, pass --data, or set publicUrl.'
    throw new HoldpointError('unavailable', `No gate is running on ${folder.path}. ${remedy}`)
  }
  const ticket = new Tickets(folder.ownKeys().read('tokens.key')).issue('link', { name })
  const url = `${origin}/inbox/sign-in/link?ticket=${ticket}`
  context.show({ url }, () => url)
}
