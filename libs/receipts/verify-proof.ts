import type { Receipt, Verification } from '#protocol'
import { ChainFault, ChainVerifier } from './chain-verifier.js'
import { PROOF_FIELD, PROOF_FORMAT, proofStart } from './proof.js'
import { linesIn, type Pieces } from './saved-lines.js'
import { TipChecker } from './signatures.js'

export type ProofVerification =
  | {
      ok: true
      actionId: string
      receipts: Receipt[]
      /** `supplied` is the input before the tool's schema changed it. Only with `started` is it known to be the last. */
      input?: { matches: 'reviewed' | 'supplied'; started: boolean }
    }
  | (Verification & { ok: false; wrongInput?: true })

const HEAD = /^\{"seq":([1-9]\d{0,14}),"stream":"([a-z0-9-]{1,32})",/
// As with a seal, nothing but this may follow the receipt.
const PROOF = /^(\d{1,9})\b(?:,"previous":"([0-9a-f]{64})","next":\[([0-9a-f",]*)\](,"seal":\{[^{}]*\})?\}\}$)?/
const DIGEST = /^"[0-9a-f]{64}"$/

/**
 * Verifies that the gate signed each receipt of a proof, and that `inputHash`, if given, is the action's. It cannot
 * show that the action has no other receipts.
 */
export async function verifyProof(
  pieces: Pieces,
  publicKeyPem: string,
  inputHash?: string,
): Promise<ProofVerification> {
  const proof = new Proof(new TipChecker(publicKeyPem))
  try {
    for await (const lines of linesIn(pieces)) for (const line of lines) proof.check(line)
    const receipts = proof.finish()
    const result = { ok: true, actionId: receipts[0]!.actionId, receipts } as const
    return inputHash === undefined ? result : withInput(result, inputHash)
  } catch (error) {
    if (error instanceof ChainFault) return error.verification
    throw error
  }
}

class Proof {
  private readonly shown: string[] = []
  private chain?: ChainVerifier

  constructor(private readonly checker: TipChecker) {}

  check(line: string): void {
    const start = proofStart(line)
    const [, place, stream] = HEAD.exec(line) ?? []
    const [, format, previous, next, seal] = (start >= 0 && PROOF.exec(line.slice(start + PROOF_FIELD.length))) || []
    const seq = Number(place ?? (this.chain?.seq ?? 0) + 1)
    const digests = next ? next.split(',') : []
    if (format && format !== String(PROOF_FORMAT))
      throw new ChainFault(stream, seq, `its proof has format ${format}, and this release reads format ${PROOF_FORMAT}`)
    if (!stream || !previous || !digests.every((digest) => DIGEST.test(digest)))
      throw new ChainFault(stream, seq, 'its line is not that of a proof, as it was exported in UTF-8')

    // Only after a seal may a proof leap ahead, to the action's next commit.
    const { chain: last } = this
    const leaps = !last || (last.isSealed && seq > last.seq + 1 && stream === last.stream)
    const after = { seq: seq - 1, hash: previous, keyId: last?.keyId }
    const chain = (this.chain = leaps ? new ChainVerifier(stream, this.checker, after) : last)
    const isLinked = chain.hash === previous
    const receipt = `${line.slice(0, start)}}`
    chain.checkLine(receipt)
    if (!isLinked) throw new ChainFault(stream, seq, 'its proof does not follow from the line before')
    for (const digest of digests) chain.skip(digest.slice(1, -1))
    if (seal) chain.checkSeal(`${seal}}`)
    this.shown.push(receipt)
  }

  /** Nothing is parsed until a signature is known to cover it. */
  finish(): Receipt[] {
    if (!this.chain) throw new ChainFault(undefined, 1, 'the proof is empty')
    this.chain.checkEnd()
    const receipts = this.shown.map((line) => JSON.parse(line) as Receipt)
    const stranger = receipts.find(({ actionId }) => actionId !== receipts[0]!.actionId)
    if (stranger) throw new ChainFault(stranger.stream, stranger.seq, 'it belongs to another action')
    return receipts
  }
}

/** The last hash counts. If the tool was started that is the consumed capability's, whatever the proof leaves out before it. */
function withInput(result: ProofVerification & { ok: true }, claimed: string): ProofVerification {
  const { receipts } = result
  const named = receipts.filter(({ type }) => ['action.planned', 'action.edited', 'capability.consumed'].includes(type))
  const last = named.at(-1)
  const started =
    last?.type === 'capability.consumed' &&
    receipts.some(({ type, seq }) => type === 'execution.started' && seq > last.seq)
  const holding = (field: string): Receipt | undefined => named.findLast(({ data }) => data[field] === claimed)
  const earlier = holding('inputHash') ?? holding('suppliedHash')
  if (earlier && earlier.data.inputHash === last!.data.inputHash)
    return { ...result, input: { matches: earlier.data.inputHash === claimed ? 'reviewed' : 'supplied', started } }

  const { stream, seq } = last ?? receipts[0]!
  const other = earlier
    ? 'an approver replaced this input with another'
    : `its hash is ${claimed}, and the action's is ${last?.data.inputHash as string}`
  return {
    ok: false,
    wrongInput: true,
    stream,
    firstBadSeq: seq,
    reason: last ? other : 'no receipt in the proof names an input',
  }
}
