import type { Command } from 'commander'
import { run, type Context } from '../context.js'

export function addKeyCommands(program: Command): void {
  program
    .command('keys')
    .description('keys, for deployment')
    .command('init')
    .description('make the keys')
    .action(run(initKeys))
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
