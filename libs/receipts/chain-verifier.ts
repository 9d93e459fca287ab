import { HoldpointError, type Verification } from '#protocol'
import { GENESIS, HASH_FIELD, linesOf, nextHash, type Link } from './format.js'
import type { TipChecker } from './signatures.js'

export class ChainFault extends HoldpointError {
  constructor(
    readonly stream: string | undefined,
    readonly seq: number,
    private readonly fault: string,
  ) {
    super('chain_broken', `Receipt ${seq}${stream ? ` of the stream ${stream}` : ''} is bad: ${fault}`)
  }

  get verification(): Verification {
    return { ok: false, stream: this.stream, firstBadSeq: this.seq, reason: this.fault }
  }
}

// Nothing but these may follow the hashed bytes, so no unsigned field can be slipped into a line.
const SEALED_END = /^,"seal":\{"format":(\d{1,9}),"keyId":"([0-9a-f]{16})","signature":"([\w-]{86})"\}\}$/

/** Checks one chain, a line at a time, in constant memory. */
export class ChainVerifier {
  seq: number
  hash: string
  private signedSeq: number

  constructor(
    readonly stream: string,
    private readonly checker: TipChecker,
    after: Link = GENESIS,
  ) {
    this.seq = this.signedSeq = after.seq
    this.hash = after.hash
  }

  checkLine(line: string): void {
    const { stream } = this
    const seq = this.seq + 1
    if (!line.startsWith(`{"seq":${seq},"stream":"${stream}",`)) {
      const found = /^\{"seq":(\d{1,16}),/.exec(line)?.[1]
      const isMisplaced = found !== undefined && Number(found) !== seq
      throw new ChainFault(
        stream,
        seq,
        isMisplaced ? `receipt ${found} stands in its place` : 'its line is not a receipt as it was written',
      )
    }
    const cut = line.lastIndexOf(HASH_FIELD)
    const hash = nextHash(this.hash, line.slice(0, cut))
    const claimed = `${HASH_FIELD}${hash}"`
    if (!line.startsWith(claimed, cut)) throw new ChainFault(stream, seq, 'its hash does not match its contents')
    const end = line.slice(cut + claimed.length)
    if (end !== '}') this.checkSeal({ seq, hash }, end)
    this.seq = seq
    this.hash = hash
  }

  /** Gives the commit's lines, once all of them are known to be genuine. */
  checkCommit(commit: string): string[] {
    const lines = linesOf(commit)
    for (const line of lines) this.checkLine(line)
    this.checkEnd()
    return lines
  }

  checkEnd(): void {
    if (this.seq > this.signedSeq) throw new ChainFault(this.stream, this.signedSeq + 1, 'no signature covers it')
  }

  private checkSeal(link: Link, end: string): void {
    const { stream } = this
    const [, format, keyId, signature] = SEALED_END.exec(end) ?? []
    if (!keyId || !signature) throw new ChainFault(stream, link.seq, 'its line does not end as it was written')
    const fault = this.checker.faultOf({ stream, ...link, format: Number(format), keyId, signature })
    // Whoever recomputes the hashes can hide which receipt of a commit they changed, but not that they did.
    if (fault) throw new ChainFault(stream, this.signedSeq + 1, `the commit that ends at ${link.seq} fails: ${fault}`)
    this.signedSeq = link.seq
  }
}

export function intact(chains: ChainVerifier[]): Verification {
  const streams = chains.filter(({ seq }) => seq > 0).map(({ stream, seq, hash }) => ({ stream, receipts: seq, hash }))
  return { ok: true, receipts: streams.reduce((sum, { receipts }) => sum + receipts, 0), streams }
}
