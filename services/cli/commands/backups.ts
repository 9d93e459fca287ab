import { Option, type Command } from 'commander'
import { formatBytes } from '#protocol'
import type { Summary } from '../backup/backup-file.js'
import type { RestoreOptions } from '../backup/restore.js'
import { run } from '../context.js'
import { count } from '../output.js'

const VOIDING = 'When the gate starts, it asks again about whatever may have run since.'

export function addBackupCommands(program: Command): void {
  program
    .command('backup')
    .description('write an encrypted backup of a gate, running or not')
    .argument('<target>', 'a new file')
    .action(
      run(async (context, target: string) => {
        const made = await (await import('../backup/back-up.js')).backUp(context, target)
        context.show(made, () => `Wrote ${target} (${formatBytes(made.bytes)}): ${contentsOf(made)}. It holds no keys.`)
      }),
    )

  program
    .command('restore')
    .description('restore a backup onto empty servers')
    .argument('<source>', 'the backup')
    .option('--anchor <file>', 'refuse a backup that is behind these anchors')
    .option('--accept-loss', 'go on although an anchor or the read model has seen more')
    .addOption(
      new Option('--nothing-lost', 'the gate has done nothing since: keep its approvals').conflicts('acceptLoss'),
    )
    .action(
      run(async (context, source: string, options: RestoreOptions) => {
        const restored = await (await import('../backup/restore.js')).restore(context, source, options)
        const place = process.env.NATS_URL ? 'onto the servers at NATS_URL' : `into ${context.folder.path}`
        const lead = `Restored ${contentsOf(restored)}, as of ${restored.takenAt}, ${place}.`
        context.show(restored, () => (options.nothingLost ? lead : `${lead}\n${VOIDING}`))
      }),
    )

  const recovery = program.command('recovery').description('go on after the log has lost its end')
  recovery
    .command('accept')
    .description('let a ledger that halted with log_behind start, and void the approvals')
    .action(
      run(async (context) => {
        await (await import('../backup/recovery.js')).acceptLoss(context)
        context.show({ accepted: true }, () => `The loss is accepted. ${VOIDING}`)
      }),
    )
  recovery
    .command('finish')
    .description('stop asking about idempotency keys that the log does not know')
    .action(
      run(async (context) => {
        await (await import('../backup/recovery.js')).trustKeys(context)
        context.show({ trusted: true }, () => 'Within seconds, a request with a new idempotency key counts as new.')
      }),
    )
}

function contentsOf({ streams, tips }: Summary): string {
  const receipts = tips.reduce((sum, { seq }) => sum + seq, 0)
  return `${count(streams.length, 'stream')}, with ${count(receipts, 'receipt')}`
}
