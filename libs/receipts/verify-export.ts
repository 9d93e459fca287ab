import { HoldpointError, type Tip, type Verification } from '#protocol'
import { ChainFault, ChainVerifier, intact } from './chain-verifier.js'
import { TipChecker } from './signatures.js'

/** Far more than any receipt. It keeps memory bounded on a file that has no line ends. */
const MAX_LINE_LENGTH = 4 * 1024 * 1024
const HEAD = /^\{"seq":(\d+),"stream":"([a-z0-9-]{1,32})",/

/**
 * Verifies an export, given as pieces of text cut anywhere, with the public key alone. With the tips of an anchor it
 * also notices a chain that was cut short.
 */
export async function verifyExport(
  pieces: AsyncIterable<string> | Iterable<string>,
  publicKeyPem: string,
  anchor: Tip[] = [],
): Promise<Verification> {
  const chains = new Chains(new TipChecker(publicKeyPem), anchor)
  try {
    let rest = ''
    for await (const piece of pieces) {
      const lines = (rest + piece).split('\n')
      rest = lines.pop()!
      for (const line of lines) chains.check(line)
      if (rest.length > MAX_LINE_LENGTH) break
    }
    chains.check(rest)
    return chains.finish()
  } catch (error) {
    if (error instanceof ChainFault) return error.verification
    throw error
  }
}

/** The chains of one export, whose lines may be interleaved. */
class Chains {
  private readonly byStream = new Map<string, ChainVerifier>()
  private current?: ChainVerifier

  constructor(
    private readonly checker: TipChecker,
    private readonly anchor: Tip[],
  ) {
    for (const tip of anchor) {
      const fault = checker.faultOf(tip)
      if (fault) throw new HoldpointError('chain_broken', `The anchor of the stream ${tip.stream} is bad: ${fault}`)
    }
  }

  check(saved: string): void {
    // A byte order mark, CRLF and blank lines are not part of any receipt.
    const line = saved.trim()
    if (line === '') return
    const chain = (this.current = this.chainOf(line))
    chain.checkLine(line)
    for (const tip of this.anchor) {
      if (tip.seq !== chain.seq || tip.stream !== chain.stream || tip.hash === chain.hash) continue
      throw new ChainFault(tip.stream, tip.seq, 'it is not the receipt that the anchor names')
    }
  }

  finish(): Verification {
    const chains = [...this.byStream.values()]
    for (const chain of chains) chain.checkEnd()
    for (const { stream, seq } of this.anchor) {
      const last = this.byStream.get(stream)?.seq ?? 0
      if (last < seq)
        throw new ChainFault(stream, last + 1, `it is missing: the anchor shows that the chain reached ${seq}`)
    }
    return intact(chains)
  }

  private chainOf(line: string): ChainVerifier {
    const [, seq, stream] = HEAD.exec(line) ?? []
    const known = stream === undefined ? undefined : this.byStream.get(stream)
    if (known) return known
    // A line that starts no chain is blamed on the chain that it interrupts.
    if (this.current && (stream === undefined || Number(seq) === this.current.seq + 1)) return this.current
    if (stream === undefined)
      throw new ChainFault(undefined, 1, 'the file does not begin with a receipt in UTF-8, as it was exported')
    const chain = new ChainVerifier(stream, this.checker)
    this.byStream.set(stream, chain)
    return chain
  }
}
