import { Injectable } from '@nestjs/common'
import { z } from 'zod'
import {
  HoldpointError,
  readTailCursor,
  streamOf,
  type Receipt,
  type AnswerOf,
  type DeadLetter,
  type Page,
  type Tip,
} from '#protocol'
import { ChainFault, ChainVerifier, GENESIS, intact, proofLines, TipChecker, tipOf, type Link } from '#receipts'
import { LogReader, Presenter, Runtime } from '#service'
import { deadLetterStream } from '#topology'
import { badCursor, MAX_PAGE_LENGTH, readCursor, writeCursor } from './cursor.js'

/** Bounds the time that one page takes when commits are small. */
const MAX_PAGE_COMMITS = 500
const MAX_PROOF_COMMITS = 50
const DEAD_LETTERS_PER_PAGE = 50

/** The last commit read, of each stream. */
type Places = Map<string, number>
const placesCursor = z.tuple([z.string(), z.int().min(0)]).array()

export function receiptsAmong(lines: string[], actionId: string): Receipt[] {
  const likely = lines.filter((line) => line.includes(actionId)).map((line) => JSON.parse(line) as Receipt)
  return likely.filter((receipt) => receipt.actionId === actionId)
}

/** An action's receipts, as far as they are genuine. */
export interface Proof {
  receipts: Receipt[]
  keyId?: string
  fault?: string
}

/** Reads whole logs a page at a time, so that neither side holds one in memory. */
@Injectable()
export class LogPages {
  readonly checker: TipChecker

  constructor(
    private readonly runtime: Runtime,
    private readonly log: LogReader,
    private readonly presenter: Presenter,
  ) {
    this.checker = new TipChecker(this.publicKey, () => this.publicKey)
  }

  /** Read each time, so that a gateway follows a rotation without a restart. */
  get publicKey(): string {
    return `${this.runtime.keys.read('signing.pub.pem')}\n`
  }

  async export(cursor?: string): Promise<AnswerOf<'export'>> {
    // Each commit holds at least one receipt.
    const tail = readTailCursor(cursor)
    const places = await (tail === undefined ? this.placesOf(cursor) : this.ends(tail))
    let lines = ''
    const more = await this.readPage(places, (_stream, text) => void (lines += text))
    return { lines, cursor: writeCursor([...places]), more }
  }

  async verify(cursor?: string): Promise<AnswerOf<'verify'>> {
    const places = await this.placesOf(cursor)
    const verifiers = new Map<string, ChainVerifier>()
    for (const stream of await this.log.streams()) {
      verifiers.set(stream, new ChainVerifier(stream, this.checker, await this.linkAt(stream, places.get(stream) ?? 0)))
    }
    try {
      const more = await this.readPage(places, (stream, text) => void verifiers.get(stream)?.checkCommit(text))
      return { cursor: writeCursor([...places]), result: more ? undefined : intact([...verifiers.values()]) }
    } catch (error) {
      if (error instanceof ChainFault) return { cursor: '', result: error.verification }
      throw error
    }
  }

  /** Checks every hash in the commits that hold one action's receipts, each link to the commit before, and each signature. */
  async prove(actionId: string, commits: number[]): Promise<Proof> {
    const stream = streamOf(actionId)
    const proof: Proof = { receipts: [] }
    try {
      for (const commit of commits) {
        const [after, text] = await Promise.all([this.linkAt(stream, commit - 1), this.log.commit(stream, commit)])
        const lines = new ChainVerifier(stream, this.checker, after).checkCommit(text)
        proof.receipts.push(...receiptsAmong(lines, actionId))
        proof.keyId = tipOf(text).keyId
      }
      return proof
    } catch (error) {
      if (error instanceof SyntaxError) return { ...proof, fault: 'A commit in the log is not as it was written' }
      if (error instanceof HoldpointError && error.code === 'chain_broken') return { ...proof, fault: error.message }
      throw error
    }
  }

  /** The lines of a proof, which whoever gets them checks. */
  async proof(actionId: string, commits: number[], cursor?: string): Promise<AnswerOf<'proof'>> {
    const stream = streamOf(actionId)
    let last = readCursor(cursor, z.int().min(0)) ?? 0
    if (last > 0 && !commits.includes(last)) throw badCursor()
    let lines = ''
    for (const commit of commits.filter((commit) => commit > last).slice(0, MAX_PROOF_COMMITS)) {
      if (lines.length >= MAX_PAGE_LENGTH) break
      const [after, text] = await Promise.all([this.linkAt(stream, commit - 1), this.log.commit(stream, commit)])
      lines += proofLines(text, after.hash, actionId)
      last = commit
    }
    return { lines, cursor: writeCursor(last), more: last !== commits.at(-1) }
  }

  async anchor(): Promise<{ tips: Tip[] }> {
    const ends = [...(await this.ends(0))].filter(([, commit]) => commit > 0)
    return {
      tips: await Promise.all(ends.map(async ([stream, commit]) => tipOf(await this.log.commit(stream, commit)))),
    }
  }

  async deadLetters(cursor?: string): Promise<Page<DeadLetter>> {
    const { name, subjects } = deadLetterStream
    const items: DeadLetter[] = []
    let seq = readCursor(cursor, z.int().min(0)) ?? 0
    for (let length = 0; length < MAX_PAGE_LENGTH / 4 && items.length < DEAD_LETTERS_PER_PAGE;) {
      const stored = await this.runtime.jetStream.read(name, seq + 1, subjects[0])
      if (!stored) return { items, nextCursor: null }
      const text = this.presenter.vault.open(name, stored.bytes.toString())
      const cut = text.indexOf('\n')
      items.push({
        ...(JSON.parse(text.slice(0, cut)) as DeadLetter),
        at: stored.at.toISOString(),
        event: text.slice(cut + 1),
      })
      length += text.length
      seq = stored.seq
    }
    return { items, nextCursor: writeCursor(seq) }
  }

  /** Hands over the commits after `places`, and moves them on. Gives whether there are more. */
  private async readPage(places: Places, take: (stream: string, text: string) => void): Promise<boolean> {
    let [length, count] = [0, 0]
    for (const [stream, last] of await this.ends(0)) {
      for await (const { commit, text } of this.log.commits(stream, places.get(stream) ?? 0, last)) {
        if (length >= MAX_PAGE_LENGTH || count++ >= MAX_PAGE_COMMITS) return true
        take(stream, text)
        length += text.length
        places.set(stream, commit)
      }
    }
    return false
  }

  /** A place past the end is from another log. It must pass neither for an empty export nor for a broken chain. */
  private async placesOf(cursor?: string): Promise<Places> {
    const places = readCursor(cursor, placesCursor) ?? []
    const ends = await this.ends(0)
    if (places.some(([stream, commit]) => commit > (ends.get(stream) ?? 0))) throw badCursor()
    return new Map(places)
  }

  private async ends(commitsBack: number): Promise<Places> {
    const streams = await this.log.streams()
    const lasts = await Promise.all(streams.map((stream) => this.log.lastCommit(stream)))
    return new Map(streams.map((stream, index) => [stream, Math.max(0, lasts[index]! - commitsBack)]))
  }

  private async linkAt(stream: string, commit: number): Promise<Link> {
    return commit === 0 ? GENESIS : tipOf(await this.log.commit(stream, commit))
  }
}
