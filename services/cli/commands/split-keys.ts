import { readFileSync, mkdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { Command } from 'commander'
import { keysOf, MANIFEST, serviceNames, type KeyFolder } from '#keys'
import { HoldpointError } from '#protocol'
import { run, type Context } from '../context.js'
import { DataFolder } from '../data-folder.js'

export function addSplitKeysCommands(program: Command): void {
  program.commands
    .find((command) => command.name() === 'keys')!
    .command('split')
    .description('write a data folder for each service, with only the keys that it needs')
    .argument('<dir>', 'gets a folder named after each service')
    .action(run(split))
}

function split(context: Context, parent: string): void {
  if (parent === '') throw new HoldpointError('usage', 'The folder must not be empty')
  const keys = context.folder.ownKeys()
  const shares = serviceNames.map((service) => ({
    service,
    folder: new DataFolder(join(parent, service)),
    files: keysOf(service).map((name) => ({ name, text: `${keys.read(name)}\n` })),
  }))
  for (const { folder } of shares) assertReplaceable(folder.keys, keys)
  const manifest = { name: MANIFEST, text: readFileSync(join(keys.path, MANIFEST), 'utf8') }
  for (const { folder, files } of shares) {
    mkdirSync(folder.keys.path, { recursive: true, mode: 0o700 })
    for (const { name, text } of [manifest, ...files]) folder.write(join('keys', name), text)
  }
  context.show(
    Object.fromEntries(shares.map(({ service, folder }) => [service, folder.path])),
    () => `Wrote each service's keys. Start it with --data ${resolve(parent, '<service>')}.`,
  )
}

function assertReplaceable(found: KeyFolder, source: KeyFolder): void {
  if (found.exists && found.id !== source.id)
    throw new HoldpointError('key_mismatch', `${found.path} holds another gate's keys, and is left as it is`)
}
