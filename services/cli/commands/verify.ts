import { open, readFile } from 'node:fs/promises'
import type { Session } from '#client'
import { HoldpointError, messageOf, type Tip, type Verification } from '#protocol'
import { verifyExport } from '#receipts'
import type { Context } from '../context.js'
import { exportedPages } from '../exported-pages.js'
import { count, table } from '../output.js'

const NEWEST_SHOWN = 5

/** The checking happens here, whichever the source, so it rests on the public key and not on the gate's word. */
export async function verify(
  context: Context,
  file: string | undefined,
  options: { key?: string; anchor?: string },
): Promise<void> {
  const publicKey = options.key
    ? await reading(options.key, () => readFile(options.key!, 'utf8'))
    : await context.publicKey()
  const anchor = options.anchor ? await readAnchor(options.anchor) : []
  const check = (pieces: AsyncIterable<string>): Promise<Verification> => verifyExport(pieces, publicKey, anchor)
  const report = (result: Verification, more = ''): void => {
    // An export that failed leaves an empty file, which must not pass for a sound log.
    if (result.ok && result.receipts === 0 && file !== undefined)
      throw new HoldpointError('usage', `${file === '-' ? 'Standard input' : file} is empty, so nothing was verified`)
    if (!result.ok) process.exitCode = 1
    context.show(result, () => describe(result, options.anchor !== undefined) + more)
  }

  if (file === '-') return report(await check(process.stdin.setEncoding('utf8')))
  if (file !== undefined)
    return report(await reading(file, async () => check((await open(file)).createReadStream({ encoding: 'utf8' }))))
  await context.withGate(async (gate) => {
    const result = await check(piecesOf(gate))
    report(result, result.ok && !context.json ? await describeNewest(gate) : '')
  })
}

async function* piecesOf(gate: Session): AsyncGenerator<string> {
  for await (const { lines } of exportedPages(gate)) yield lines
}

async function reading<Result>(file: string, read: () => Promise<Result>): Promise<Result> {
  return read().catch((cause: unknown) => {
    throw cause instanceof HoldpointError
      ? cause
      : new HoldpointError('usage', `Cannot read ${file}: ${messageOf(cause)}`, { cause })
  })
}

async function readAnchor(file: string): Promise<Tip[]> {
  const { answerSchemas, parseJson, validate } = await import('#schemas')
  const bytes = await reading(file, () => readFile(file))
  try {
    return validate(answerSchemas.anchor, parseJson(bytes), 'It is not what `holdpoint receipts anchor` prints').tips
  } catch (cause) {
    throw new HoldpointError('usage', `Cannot use the anchor ${file}. ${messageOf(cause)}`, { cause })
  }
}

function describe(result: Verification, isAnchored: boolean): string {
  if (!result.ok)
    return `BROKEN at receipt ${result.firstBadSeq}${result.stream ? ` of the stream ${result.stream}` : ''}: ${result.reason}.`
  if (result.receipts === 0) return 'There are no receipts.'
  const verdict = `Intact: ${count(result.streams.length, 'chain')}, ${count(result.receipts, 'receipt')}${isAnchored ? ', and nothing that the anchor covers is missing' : ''}.`
  return `${verdict}\n\n${table([['STREAM', 'RECEIPTS', 'TIP'], ...result.streams.map(({ stream, receipts, hash }) => [stream, receipts, hash])])}`
}

async function describeNewest(gate: Session): Promise<string> {
  const { items } = await gate.call('list', { limit: NEWEST_SHOWN })
  const rows = await Promise.all(
    items.map(async ({ actionId, status }) => [
      actionId,
      (await gate.call('receipts', { actionId })).items.length,
      status,
    ]),
  )
  return rows.length === 0 ? '' : `\n\n${table([['NEWEST ACTIONS', 'RECEIPTS', 'STATUS'], ...rows])}`
}
