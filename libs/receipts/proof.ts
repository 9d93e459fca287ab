import { hash } from 'node:crypto'
import type { Receipt } from '#protocol'
import { HASH_FIELD, linesOf } from './format.js'
import { MAX_LINE_LENGTH } from './saved-lines.js'

/** The version of the proof format, which `docs/receipts.md` describes. */
export const PROOF_FORMAT = 1
export const PROOF_FIELD = ',"proof":{"format":'

/**
 * One action's lines of a commit, each with what ties it to the commit's seal: the hash before it, and the digests of
 * the other receipts up to the action's next line or the commit's end.
 */
export function proofLines(commit: string, hashBefore: string, actionId: string): string {
  const own: { line: string; proof: { format: number; previous: string; next: string[]; seal?: object } }[] = []
  let previous = hashBefore
  for (const line of linesOf(commit)) {
    const cut = line.lastIndexOf(HASH_FIELD)
    const end = JSON.parse(`{${line.slice(cut + 1)}`) as Pick<Receipt, 'hash' | 'seal'>
    const last = own.at(-1)?.proof
    if (line.includes(actionId) && (JSON.parse(line) as Receipt).actionId === actionId) {
      own.push({ line, proof: { format: PROOF_FORMAT, previous, next: [] } })
    } else if (last) {
      last.next.push(hash('sha256', line.slice(0, cut)))
      last.seal = end.seal
    }
    previous = end.hash
  }
  return own.map(({ line, proof }) => `${line.slice(0, -1)},"proof":${JSON.stringify(proof)}}\n`).join('')
}

/** Where a line's proof starts, or -1. A field of that name in the receipt's data comes before the hash. */
export function proofStart(line: string): number {
  const start = line.lastIndexOf(PROOF_FIELD)
  return start > line.lastIndexOf(HASH_FIELD) ? start : -1
}

/** Tells a proof from a log by its first line, and gives all of the text back. */
export async function isProof(source: AsyncIterable<string>): Promise<[boolean, AsyncIterable<string>]> {
  const pieces = source[Symbol.asyncIterator]()
  let head = ''
  while (head.length <= MAX_LINE_LENGTH && !head.trimStart().includes('\n')) {
    const piece = await pieces.next()
    if (piece.done) break
    head += piece.value
  }
  async function* whole(): AsyncGenerator<string> {
    yield head
    yield* { [Symbol.asyncIterator]: () => pieces }
  }
  return [proofStart(head.trimStart().split('\n', 1)[0]!) >= 0, whole()]
}
