#!/bin/sh
//bin/sh -c :; exec node --max-semi-space-size=32 "$0" "$@"
// The line above is for the shell, since not every `env` passes flags on. V8 sizes its young generation by the machine's
// memory, and in a small one all that a busy gate has in flight is promoted. It can be set only as the process starts.

import { createRequire } from 'node:module'
import { Command, CommanderError } from 'commander'
import { HoldpointError, messageOf, overHttp1 } from '#protocol'
import { isHookCall } from './commands/hook.js'
import { addCommands } from './commands/index.js'
import { block } from './hook/verdict.js'
import { printError } from './output.js'

const { version } = createRequire(import.meta.url)('holdpoint/package.json') as { version: string }

const program = new Command('holdpoint')
  .description('The gate between an AI agent and a consequential action.')
  .version(version)
  .option('--config <file>', 'the configuration (default: holdpoint.config.ts)')
  .option('--data <dir>', 'the data folder', '.holdpoint')
  .option('--json', 'print JSON')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => undefined })
  .exitOverride()

// For every request of this process: its own, its libraries' and those of the configuration's tools.
const { fetch } = globalThis
globalThis.fetch = (input, options) => fetch(input, { ...overHttp1(), ...options })

// A reader that has seen enough, such as `head`, is not a failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
)

try {
  // npm only warns of an old Node, which would fail later, in the middle of some work.
  if (Number.parseInt(process.versions.node) < 26)
    throw new HoldpointError('usage', `Holdpoint needs Node 26 or later, and this is Node ${process.versions.node}.`)
  await addCommands(program, process.argv.slice(2))
  await program.parseAsync()
} catch (error) {
  process.exitCode = error instanceof CommanderError ? error.exitCode : 1
  // A fault in a global option comes before any command is chosen, and the hook's host would take exit code 1 as leave to go on.
  if (process.exitCode !== 0 && isHookCall(process.argv.slice(2))) block(messageOf(error))
  const asJson = process.argv.includes('--json')
  if (!(error instanceof CommanderError)) printError(error, asJson)
  else if (error.message.startsWith('error: '))
    printError(new HoldpointError('usage', error.message.slice('error: '.length)), asJson)
}

// A configuration may leave a timer or a connection open, so the process ends itself once its output is out.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))))
process.exit()
