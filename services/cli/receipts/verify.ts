import { open, readFile } from 'node:fs/promises'
import type { Session } from '#client'
import { HoldpointError, messageOf, type Tip, type Verification } from '#protocol'
import { isProof, readAnchorFile, readKeyRing, verifyExport, verifyProof, type Pieces } from '#receipts'
import type { Context } from '../context.js'
import { exportedPages } from './exported-pages.js'
import { count, note, table } from '../output.js'
import { describeFault, describeProof } from './verdicts.js'

const NEWEST_SHOWN = 5
/** Just under the size at which V8 gives each string pages of its own. */
const PIECE_BYTES = 120 * 1024

interface Options {
  key?: string[]
  anchor?: string
  input?: string
}

/** The checking happens here, whichever the source, so it rests on the public key and not on the gate's word. */
export async function verify(context: Context, file: string | undefined, options: Options): Promise<void> {
  const publicKey = options.key ? (await Promise.all(options.key.map(readKeys))).join('\n') : await context.publicKey()
  const isAnchored = options.anchor !== undefined

  async function checkLog(pieces: Pieces, more?: () => Promise<string>): Promise<void> {
    if (options.input !== undefined)
      throw new HoldpointError('usage', '--input needs a proof, which `receipts export --action ID` prints')
    const result = await verifyExport(pieces, publicKey, isAnchored ? await readAnchors(options.anchor!) : [])
    // An export that failed leaves an empty file, which must not pass for a sound log.
    if (result.ok && result.receipts === 0 && file !== undefined)
      throw new HoldpointError('usage', `${file === '-' ? 'Standard input' : file} is empty, so nothing was verified`)
    if (!result.ok) process.exitCode = 1
    const rest = result.ok && more && !context.json ? await more() : ''
    context.show(result, () => describe(result, isAnchored) + rest)
  }

  async function checkProof(pieces: Pieces): Promise<void> {
    if (isAnchored)
      throw new HoldpointError('usage', 'This is the proof of one action, and --anchor needs the whole log')
    const inputHash = options.input === undefined ? undefined : await readInputHash(options.input)
    const result = await verifyProof(pieces, publicKey, inputHash)
    if (!result.ok) process.exitCode = 1
    context.show(result, describeProof)
  }

  if (file === undefined) return context.withGate((gate) => checkLog(piecesOf(gate), () => describeNewest(gate)))
  await reading(file, async () => {
    const source = file === '-' ? process.stdin : (await open(file)).createReadStream({ highWaterMark: PIECE_BYTES })
    const [startsAsProof, pieces] = await isProof(source.setEncoding('utf8'))
    await (startsAsProof ? checkProof(pieces) : checkLog(pieces))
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

/** Each file must hold a key: if the pinned one held none, the next would be trusted in its place. */
async function readKeys(file: string): Promise<string> {
  const pem = await reading(file, () => readFile(file, 'utf8'))
  readKeyRing(pem)
  return pem
}

function readAnchors(file: string): Promise<Tip[]> {
  return readAnchorFile(file, (line) => note(`Line ${line} of ${file} was cut short, and is passed over.`))
}

async function readInputHash(file: string): Promise<string> {
  const [{ parseJson }, { hashInput }] = await Promise.all([import('#schemas'), import('#config')])
  const bytes = await reading(file, () => readFile(file))
  try {
    return hashInput(parseJson(bytes)).hash
  } catch (cause) {
    throw new HoldpointError('usage', `Cannot use the input ${file}. ${messageOf(cause)}`, { cause })
  }
}

function describe(result: Verification, isAnchored: boolean): string {
  if (!result.ok) return describeFault(result)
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
