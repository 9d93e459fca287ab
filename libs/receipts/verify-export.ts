import { HoldpointError, type Tip, type Verification } from '#protocol'
import { ChainFault, ChainVerifier, intact } from './chain-verifier.js'
import { GENESIS } from './format.js'
import { linesIn, type Pieces } from './saved-lines.js'
import { TipChecker } from './signatures.js'

const HEAD = /^\{"seq":(\d+),"stream":"([a-z0-9-]{1,32})",/
/** How many signatures may wait for the thread pool while this thread hashes on. */
const VERDICTS_AHEAD = 256

/**
 * Verifies an export with the public keys alone. With the tips of anchors it also notices a chain that was cut short or
 * rewritten.
 */
export async function verifyExport(pieces: Pieces, publicKeyPem: string, anchor: Tip[] = []): Promise<Verification> {
  const chains = new Chains(new TipChecker(publicKeyPem), anchor)
  try {
    try {
      for await (const lines of linesIn(pieces)) {
        for (const line of lines) {
          chains.check(line)
          if (chains.verdicts.length > VERDICTS_AHEAD) await chains.settle(VERDICTS_AHEAD / 2)
        }
      }
    } finally {
      // A signature that fails comes earlier in the file than whatever has stopped the reading.
      await chains.settle(0)
    }
    return chains.finish()
  } catch (error) {
    if (error instanceof ChainFault) return error.verification
    throw error
  }
}

/** The chains of one export, whose lines may be interleaved. */
class Chains {
  readonly verdicts: Promise<ChainFault | undefined>[] = []
  private readonly byStream = new Map<string, ChainVerifier>()
  /** The tips that each chain has yet to reach, the nearest last. */
  private readonly ahead = new Map<string, Tip[]>()
  private current?: ChainVerifier

  constructor(
    private readonly checker: TipChecker,
    anchor: Tip[],
  ) {
    for (const tip of anchor.toSorted((a, b) => b.seq - a.seq)) {
      const fault = checker.faultOf(tip)
      if (fault) throw new HoldpointError('chain_broken', `The anchor of the stream ${tip.stream} is bad: ${fault}`)
      this.ahead.getOrInsert(tip.stream, []).push(tip)
    }
  }

  check(line: string): void {
    const chain = (this.current = this.chainOf(line))
    chain.checkLine(line)
    const tips = this.ahead.get(chain.stream)
    while (tips?.at(-1)?.seq === chain.seq) {
      const { stream, seq, hash, keyId } = tips.pop()!
      // Hashes do not cover seals, so a retired key could sign the same receipts again, and then go on from them.
      if (hash !== chain.hash || keyId !== chain.keyId)
        throw new ChainFault(stream, seq, 'it is not the receipt that the anchor names')
    }
  }

  /** Waits for the oldest verdicts, until only `keep` are left. */
  async settle(keep: number): Promise<void> {
    const fault = (await Promise.all(this.verdicts.splice(0, this.verdicts.length - keep))).find(Boolean)
    if (!fault) return
    this.verdicts.length = 0
    throw fault
  }

  finish(): Verification {
    const chains = [...this.byStream.values()]
    for (const chain of chains) chain.checkEnd()
    for (const [stream, [furthest]] of this.ahead) {
      if (!furthest) continue
      const missing = (this.byStream.get(stream)?.seq ?? 0) + 1
      throw new ChainFault(stream, missing, `it is missing: the anchor shows that the chain reached ${furthest.seq}`)
    }
    return intact(chains)
  }

  private chainOf(line: string): ChainVerifier {
    if (this.current?.isOwn(line)) return this.current
    const [, seq, stream] = HEAD.exec(line) ?? []
    const known = stream === undefined ? undefined : this.byStream.get(stream)
    if (known) return known
    // A line that starts no chain is blamed on the chain that it interrupts.
    if (this.current && (stream === undefined || Number(seq) === this.current.seq + 1)) return this.current
    if (stream === undefined)
      throw new ChainFault(undefined, 1, 'the file does not begin with a receipt in UTF-8, as it was exported')
    const chain = new ChainVerifier(stream, this.checker, GENESIS, (verdict) => this.verdicts.push(verdict))
    this.byStream.set(stream, chain)
    return chain
  }
}
