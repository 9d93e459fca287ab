import { createReadStream } from 'node:fs'
import { open, readFile, stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import { text as textOf } from 'node:stream/consumers'
import { HoldpointError, messageOf, type Tip } from '#protocol'

/** How every scheduled anchor begins. */
const START = '{"at":"'

/** Over a week of one stream's anchors, at the default pace. */
const TAIL_BYTES = 1024 * 1024

export function anchorText(tips: Tip[], at: Date): string {
  return JSON.stringify({ at: at.toISOString(), tips })
}

/** Resolves once the anchor is on disk, on a line of its own even if the last write was cut short. */
export async function appendAnchor(file: string, anchor: string): Promise<void> {
  const handle = await open(file, 'a+')
  try {
    const { size } = await handle.stat()
    const isEnded = size === 0 || (await handle.read(Buffer.alloc(1), 0, 1, size - 1)).buffer.toString() === '\n'
    await handle.appendFile(`${isEnded ? '' : '\n'}${anchor}\n`)
    await handle.sync()
    if (size > 0) return
    const folder = await open(dirname(file))
    await folder.sync().finally(() => folder.close())
  } finally {
    await handle.close()
  }
}

/**
 * Every distinct tip in a file of anchors, by rising `seq`: one anchor as `receipts anchor` prints it, or one on each
 * line. A later tip does not replace an earlier one, which may be of a history that was since rewritten. The signatures
 * are not checked here.
 */
export async function readAnchorFile(file: string, onCutShort?: (line: number) => void): Promise<Tip[]> {
  try {
    return tipsIn(await readFile(file, 'utf8'), onCutShort)
  } catch (cause) {
    throw new HoldpointError('usage', `Cannot use the anchor ${file}: ${messageOf(cause)}`, { cause })
  }
}

/** The tips at the end of a file that only grows. It passes over what it cannot read, since nobody can mend that. */
export async function latestAnchors(file: string): Promise<Tip[]> {
  const start = Math.max(0, (await stat(file)).size - TAIL_BYTES)
  const lines = (await textOf(createReadStream(file, { start }))).split('\n')
  return lines.flatMap((line) => tipsOf(parsed(line.trim())) ?? [])
}

function tipsOf(anchor: unknown): Tip[] | undefined {
  const tips = (anchor as { tips?: unknown } | null | undefined)?.tips
  return Array.isArray(tips) && tips.every(isTip) ? tips : undefined
}

function tipsIn(text: string, onCutShort?: (line: number) => void): Tip[] {
  if (text.startsWith('\uFFFD')) throw new Error('it is not UTF-8')
  const lines = parsed(text.trim()) === undefined ? text.split('\n') : [text]
  const tips = new Map<string, Tip>()
  let anchors = 0
  for (const [index, saved] of lines.entries()) {
    const line = saved.trim()
    if (line === '') continue
    const anchor = parsed(line)
    // A crash or a full disk leaves such a line, and nobody can take it out of a file that is append-only.
    if (anchor === undefined && START.startsWith(line.slice(0, START.length))) {
      onCutShort?.(index + 1)
      continue
    }
    const found = tipsOf(anchor)
    if (!found) throw new Error(`line ${index + 1} is not what \`holdpoint receipts anchor\` prints`)
    for (const tip of found) tips.set(JSON.stringify(tip), tip)
    anchors++
  }
  if (anchors === 0) throw new Error('it holds no anchor')
  return [...tips.values()].sort((a, b) => a.seq - b.seq)
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

function isTip(value: unknown): value is Tip {
  const { stream, seq, hash, format, keyId, signature } = (value ?? {}) as Record<string, unknown>
  return (
    [stream, hash, keyId, signature].every((each) => typeof each === 'string') && [seq, format].every(Number.isInteger)
  )
}
