import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import type { Command } from 'commander'
import { HoldpointError } from '#protocol'
import { CONFIG_FILE, run, type Context } from '../context.js'
import { STARTER_CONFIG } from '../starter.js'

export function addSetupCommands(program: Command): void {
  program.command('init').description('write a starter configuration').action(run(init))
}

function init(context: Context): void {
  const file = resolve(context.nearConfig ?? CONFIG_FILE)
  if (existsSync(file)) throw new HoldpointError('usage', `${file} already exists, and is left as it is`)
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, STARTER_CONFIG, { flag: 'wx' })
  context.show({ file }, () => `Wrote ${file}. Edit it, then start the gate with \`holdpoint up\`.`)
}
