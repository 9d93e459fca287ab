import { HoldpointError, type Tip, type Verification } from '#protocol'
import { GENESIS, HASH_FIELD, hashAfter, linesOf, nextHash, type Link } from './format.js'
import { FORGED, type TipChecker } from './signatures.js'

export class ChainFault extends HoldpointError {
  constructor(
    readonly stream: string | undefined,
    readonly seq: number,
    private readonly fault: string,
  ) {
    super('chain_broken', `Receipt ${seq}${stream ? ` of the stream ${stream}` : ''} is bad: ${fault}`)
  }

  get verification(): Verification & { ok: false } {
    return { ok: false, stream: this.stream, firstBadSeq: this.seq, reason: this.fault }
  }
}

const SHORTEST_END = `${HASH_FIELD}${GENESIS.hash}"}`.length
// Nothing but these may follow the hashed bytes, so no unsigned field can be slipped into a line.
const SEALED_END = /^,"seal":\{"format":(\d{1,9}),"keyId":"([0-9a-f]{16})","signature":"([\w-]{86})"\}\}$/

/** Reads the digits in place: to build the expected text for every line is slow beside hashing it. */
function seqOf(line: string): number {
  let seq = 0
  for (let at = '{"seq":'.length; line[at] !== ','; at++) seq = seq * 10 + line.charCodeAt(at) - 48
  return seq
}

/** Checks one chain, a line at a time, in constant memory. */
export class ChainVerifier {
  seq: number
  hash: string
  keyId?: string
  private signedSeq: number
  private readonly head: RegExp

  /** With `later`, signatures are checked off this thread, and the caller must wait for each verdict that it is handed. */
  constructor(
    readonly stream: string,
    private readonly checker: TipChecker,
    after: Link = GENESIS,
    private readonly later?: (verdict: Promise<ChainFault | undefined>) => void,
  ) {
    this.seq = this.signedSeq = after.seq
    this.hash = after.hash
    this.keyId = after.keyId
    this.head = new RegExp(`^\\{"seq":[1-9]\\d{0,14},"stream":"${stream.replace(/\W/g, '\\$&')}",`)
  }

  /** Whether the line starts as a receipt of this chain does. */
  isOwn(line: string): boolean {
    return this.head.test(line)
  }

  /** Whether a signature covers all that has been checked. */
  get isSealed(): boolean {
    return this.seq === this.signedSeq
  }

  checkLine(line: string): void {
    const { stream } = this
    const seq = this.seq + 1
    if (!this.isOwn(line) || seqOf(line) !== seq) {
      const found = /^\{"seq":(\d{1,16}),/.exec(line)?.[1]
      const isMisplaced = found !== undefined && Number(found) !== seq
      throw new ChainFault(
        stream,
        seq,
        isMisplaced ? `receipt ${found} stands in its place` : 'its line is not a receipt as it was written',
      )
    }
    const cut = line.lastIndexOf(HASH_FIELD, line.length - SHORTEST_END)
    const hash = nextHash(this.hash, line.slice(0, cut))
    const quote = cut + HASH_FIELD.length + hash.length
    if (cut < 0 || line.slice(quote - hash.length, quote) !== hash || line[quote] !== '"')
      throw new ChainFault(stream, seq, 'its hash does not match its contents')
    const end = line.slice(quote + 1)
    this.seq = seq
    this.hash = hash
    if (end !== '}') this.checkSeal(end)
  }

  /** Passes a receipt of which only the digest is shown. */
  skip(digest: string): void {
    this.seq++
    this.hash = hashAfter(this.hash, digest, 'hex')
  }

  /** Gives the commit's lines, once all of them are known to be genuine. */
  checkCommit(commit: string): string[] {
    const lines = linesOf(commit)
    for (const line of lines) this.checkLine(line)
    this.checkEnd()
    return lines
  }

  checkEnd(): void {
    if (!this.isSealed) throw new ChainFault(this.stream, this.signedSeq + 1, 'no signature covers it')
  }

  /** `end` is what follows the hash on the line of the receipt that was checked last. */
  checkSeal(end: string): void {
    const { stream, seq, hash, signedSeq, checker } = this
    const [, format, keyId, signature] = SEALED_END.exec(end) ?? []
    if (!keyId || !signature) throw new ChainFault(stream, seq, 'its line does not end as it was written')
    const tip: Tip = { stream, seq, hash, format: Number(format), keyId, signature }
    // Whoever recomputes the hashes can hide which receipt of a commit they changed, but not that they did.
    const failure = (fault: string): ChainFault =>
      new ChainFault(stream, signedSeq + 1, `the commit that ends at ${seq} fails: ${fault}`)
    const fault = this.later ? checker.faultOfForm(tip, this.keyId) : checker.faultOf(tip, this.keyId)
    if (fault) throw failure(fault)
    this.later?.(checker.isSigned(tip).then((isSigned) => (isSigned ? undefined : failure(FORGED))))
    this.signedSeq = seq
    this.keyId = keyId
  }
}

export function intact(chains: ChainVerifier[]): Verification {
  const streams = chains.filter(({ seq }) => seq > 0).map(({ stream, seq, hash }) => ({ stream, receipts: seq, hash }))
  return { ok: true, receipts: streams.reduce((sum, { receipts }) => sum + receipts, 0), streams }
}
