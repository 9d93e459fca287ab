import { setTimeout as sleep } from 'node:timers/promises'
import { Option, type Command } from 'commander'
import { tailCursor, type Receipt } from '#protocol'
import { linesOf } from '#receipts'
import { run, wholeNumber, type Context } from '../context.js'
import { exportedPages, proofPages } from '../receipts/exported-pages.js'
import { pour, print } from '../output.js'
import { verify } from '../receipts/verify.js'

const FOLLOW_MS = 500

export function addReceiptCommands(program: Command): void {
  const receipts = program.command('receipts').description('read and verify the log')
  receipts
    .command('tail')
    .description('print the newest receipts')
    .option('-n, --lines <number>', 'how many', wholeNumber(0, 10_000), 20)
    .option('-f, --follow', 'keep printing new ones')
    .action(run(tail))
  receipts
    .command('export')
    .description('print the log')
    .option('--action <id>', 'only this action’s receipts, as a proof that verifies by itself')
    .addOption(
      new Option('--format <format>', 'CSV is for a spreadsheet, and does not verify')
        .choices(['jsonl', 'csv'])
        .default('jsonl'),
    )
    .action(run(exportLog))
  receipts.command('key').description('print the public keys, as PEM').action(run(key))
  receipts
    .command('anchor')
    .description('print the signed tip of each chain, to keep somewhere else')
    .action(run(anchor))
  receipts
    .command('verify')
    .description('check every link and signature, of an export, a proof or the running gate’s log')
    .argument('[file]', 'an export or a proof; - is standard input')
    .option(
      '--key <file>',
      'the public keys (default: this gate’s); repeat it to follow a pinned key with newer ones',
      (file: string, files: string[] = []) => [...files, file],
    )
    .option('--anchor <file>', 'one or more earlier anchors, which show a chain that was cut short')
    .option('--input <file>', 'with a proof: JSON that is claimed to be the action’s input')
    .action(run(verify))
}

function tail(context: Context, { lines, follow }: { lines: number; follow?: true }): Promise<void> {
  return context.withGate(async (gate) => {
    let cursor = tailCursor(lines)
    for (let keep = lines; ; keep = Infinity) {
      let receipts: Receipt[] = []
      for await (const page of exportedPages(gate, cursor)) {
        cursor = page.cursor
        if (page.lines) receipts = receipts.concat(linesOf(page.lines).map((line) => JSON.parse(line) as Receipt))
        receipts.sort((a, b) => a.at.localeCompare(b.at)).splice(0, receipts.length - keep)
      }
      for (const receipt of receipts) {
        context.show(
          receipt,
          ({ at, stream, seq, type, actionId }) =>
            `${at}  ${`${stream} ${seq}`.padEnd(12)}  ${type.padEnd(24)}  ${actionId}`,
        )
      }
      if (!follow) return
      await sleep(FOLLOW_MS)
    }
  })
}

async function exportLog(context: Context, { action, format }: { action?: string; format: string }): Promise<void> {
  const write = format === 'csv' ? (await import('../receipts/csv.js')).csvWriter() : (lines: string) => lines
  await context.withGate(async (gate) => {
    for await (const { lines } of action === undefined ? exportedPages(gate) : proofPages(gate, action))
      await pour(write(lines))
  })
}

async function key(context: Context): Promise<void> {
  const publicKey = await context.publicKey()
  context.show({ publicKey }, () => publicKey.trimEnd())
}

async function anchor(context: Context): Promise<void> {
  print(JSON.stringify(await context.withGate((gate) => gate.call('anchor', {}))))
}
