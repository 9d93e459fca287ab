import { statSync } from 'node:fs'
import type { Config } from '#config'
import type { JetStream } from '#nats'
import type { Tip } from '#protocol'
import { readAnchorFile, tipOf, type Link, type TipChecker } from '#receipts'
import { logStream } from '#topology'

/** The gateway writes the file, so it may be on another machine, or not there yet. */
export async function configuredAnchors({ settings }: Config): Promise<Tip[]> {
  const file = settings.anchors?.file
  return file && statSync(file, { throwIfNoEntry: false })?.size ? readAnchorFile(file) : []
}

/** Of each stream, the furthest tip that these keys signed. A log that holds it holds all that came before. */
export function furthestTips(tips: Tip[], checker: TipChecker): Map<string, Tip> {
  const furthest = new Map<string, Tip>()
  for (const tip of tips.toSorted((a, b) => b.seq - a.seq))
    if (!furthest.has(tip.stream) && !checker.faultOf(tip)) furthest.set(tip.stream, tip)
  return furthest
}

/** A tip is the end of a commit, so bisection finds it. */
export async function logHolds(
  jetStream: JetStream,
  { stream, seq, hash }: Link & { stream: string },
): Promise<boolean> {
  const { name } = logStream(stream)
  for (let [low, high] = [1, await jetStream.lastSequence(name)]; low <= high;) {
    const middle = Math.floor((low + high) / 2)
    const commit = await jetStream.read(name, middle)
    if (!commit) return false
    const found = tipOf(commit.bytes.toString())
    if (found.seq === seq) return found.hash === hash
    if (found.seq < seq) low = middle + 1
    else high = middle - 1
  }
  return false
}
