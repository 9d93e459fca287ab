import { HoldpointError, type Tip } from '#protocol'
import { ChainFault, ChainVerifier, tipOf, type TipChecker } from '#receipts'
import type { LogReader } from '#service'
import type { Pace } from './pace.js'

/** So that a stream with a backlog takes turns with the others, and its lag is measured afresh. */
const COMMITS_PER_TURN = 32
/** Fetching a commit costs about as much again as checking it, and this much more. */
const FETCH_MS = 0.1

/** A commit, and the tip that it ends in. */
interface Place {
  commit: number
  tip?: Tip
}

/** What is known of one chain. It keeps two places in it, and nothing else. */
export class ChainWatch {
  /** The newest commit that has been checked. */
  head?: Place
  /** How many commits there were beyond the head. */
  lag = 0
  private readonly faults: { follow?: string; pass?: string } = {}

  constructor(
    readonly stream: string,
    private readonly log: LogReader,
    private readonly checker: TipChecker,
  ) {}

  /** It stands until the same check succeeds. */
  get fault(): string | undefined {
    return this.faults.pass ?? this.faults.follow
  }

  /** Checks some of the commits that are new, given the last. It starts at the log's end, and leaves the rest to `pass`. */
  follow(last: number, pace: Pace, onProgress?: () => void): Promise<void> {
    return this.judge('follow', async () => {
      const from = this.head ?? (await this.claimedAt(Math.max(0, last - 1)))
      if (last < from.commit)
        throw new HoldpointError(
          'chain_broken',
          `The log of the stream ${this.stream} has lost its tail: it had reached receipt ${from.tip?.seq}`,
        )
      this.lag = last - from.commit
      if (last === 0) this.head = from
      for await (const place of this.walk(from, Math.min(last, from.commit + COMMITS_PER_TURN), pace)) {
        this.head = place
        this.lag--
        onProgress?.()
      }
    })
  }

  /** Checks the chain from its start to the head, which must still be what it was. */
  pass(pace: Pace): Promise<void> {
    return this.judge('pass', async () => {
      const { commit = 0, tip } = this.head ?? {}
      let reached: Tip | undefined
      for await (const place of this.walk({ commit: 0 }, commit, pace)) reached = place.tip
      if (tip && reached?.hash !== tip.hash)
        throw new ChainFault(this.stream, tip.seq, 'it is not the receipt that was there before')
    })
  }

  private async *walk(from: Place, last: number, pace: Pace): AsyncGenerator<Place> {
    const verifier = new ChainVerifier(this.stream, this.checker, from.tip)
    for await (const { commit, text } of this.log.commits(this.stream, from.commit, last)) {
      const startedAt = performance.now()
      verifier.checkCommit(text)
      const workMs = 2 * (performance.now() - startedAt) + FETCH_MS
      yield { commit, tip: tipOf(text) }
      await pace.spend(workMs)
    }
  }

  private async claimedAt(commit: number): Promise<Place> {
    if (commit === 0) return { commit }
    const text = await this.log.commit(this.stream, commit)
    try {
      return { commit, tip: tipOf(text) }
    } catch {
      throw new HoldpointError('chain_broken', `Commit ${commit} of the stream ${this.stream} is not as it was written`)
    }
  }

  /** A log that cannot be read just now is neither sound nor broken, so any other error is passed on. */
  private async judge(check: 'follow' | 'pass', work: () => Promise<void>): Promise<void> {
    try {
      await work()
      this.faults[check] = undefined
    } catch (error) {
      if (!(error instanceof HoldpointError) || error.code !== 'chain_broken') throw error
      this.faults[check] = error.message
    }
  }
}
