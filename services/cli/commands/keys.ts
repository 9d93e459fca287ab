import type { Command } from 'commander'
import { run, type Context } from '../context.js'

export function addKeyCommands(program: Command): void {
  const keys = program.command('keys').description('keys, for deployment')
  keys.command('init').description('make the keys').action(run(initKeys))
  keys.command('rotate').description('replace the key that signs receipts').action(run(rotateKeys))
}

function rotateKeys(context: Context): void {
  const keys = context.folder.ownKeys()
  const retired = keys.rotate()
  const keyId = retired.pop()!
  context.show({ path: keys.path, keyId, retired }, () =>
    [
      `The signing key is now ${keyId}, endorsed by ${retired.at(-1)}. Earlier receipts still verify.`,
      `1. Back up ${keys.path} again: an earlier copy cannot start the gate once the new key has signed.`,
      '2. Restart the gate, which signs with the old key until then. If it is deployed, the gateways go first.',
      '3. Give your auditors what `holdpoint receipts key` prints.',
    ].join('\n'),
  )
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
