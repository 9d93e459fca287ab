import { open, type FileHandle } from 'node:fs/promises'
import type { KeyFolder } from '#keys'
import type { SnapshotHead } from '#nats'
import { HoldpointError, type Tip } from '#protocol'
import { readAnchorFile, TipChecker } from '#receipts'
import { configuredAnchors, furthestTips, logHolds, Losses } from '#service'
import { leaseBucket, restoringStream } from '#topology'
import type { Context } from '../context.js'
import { decode, isSummary, type Frame, type Summary } from './backup-file.js'
import { durableStreams, withServers, type Servers } from './servers.js'

export interface RestoreOptions {
  anchor?: string
  acceptLoss?: true
  nothingLost?: true
}

export async function restore(context: Context, source: string, options: RestoreOptions): Promise<Summary> {
  const keys = context.folder.ownKeys()
  const file = await open(source)
  try {
    const summary = await verify(keys, file, source)
    const anchored = await anchoredTips(context, keys, options.anchor)
    const required = options.acceptLoss ? [] : anchored
    for (const tip of required) {
      const end = summary.tips.find(({ stream }) => stream === tip.stream)
      if (!end || end.seq < tip.seq || (end.seq === tip.seq && end.hash !== tip.hash)) throw behind(source, tip)
    }

    await withServers(context, { mayBeNew: true }, async (servers) => {
      const { jetStream, snapshots } = servers
      await begin(servers)
      await restoreAll(servers, decode(keys, file, source))
      // An anchor from before the backup's end can be checked only now.
      for (const tip of required) if (!(await logHolds(jetStream, tip))) throw behind(source, tip)
      for (const tip of summary.tips) {
        if (await logHolds(jetStream, tip)) continue
        throw new HoldpointError(
          'chain_broken',
          `The restored log of the stream ${tip.stream} lacks receipt ${tip.seq}`,
        )
      }
      if (!options.nothingLost) await (await Losses.open(jetStream)).record({ isAccepted: options.acceptLoss ?? false })
      await snapshots.delete(restoringStream.name)
    })
    return summary
  } finally {
    await file.close()
  }
}

/** Reads all of it, so that a bad one is refused before anything is changed. */
async function verify(keys: KeyFolder, file: FileHandle, source: string): Promise<Summary> {
  if (!(await file.stat()).isFile()) throw new HoldpointError('usage', `${source} is not a file`)
  let last: Frame | undefined
  for await (const frame of decode(keys, file, source)) last = frame
  return last as Summary
}

async function anchoredTips(context: Context, keys: KeyFolder, named: string | undefined): Promise<Tip[]> {
  const checker = new TipChecker(keys.read('signing.pub.pem'))
  const tips = named === undefined ? [] : await readAnchorFile(named)
  if (tips.length > 0 && furthestTips(tips, checker).size === 0)
    throw new HoldpointError('key_mismatch', `No anchor in ${named} was signed with the keys in ${keys.path}`)
  const more = context.nearConfig ? await configuredAnchors(await context.loadConfig()) : []
  return [...furthestTips([...tips, ...more], checker).values()]
}

function behind(source: string, { stream, seq }: Tip): HoldpointError {
  const message = `An anchor has seen receipt ${seq} of the stream ${stream}, which ${source} does not hold.`
  return new HoldpointError('log_behind', `${message} Restore a newer backup, or pass --accept-loss.`)
}

/**
 * Marks the servers as being restored, and clears away what an interrupted restore left, or the empty streams of a gate
 * that was only started.
 */
async function begin({ jetStream, snapshots }: Servers): Promise<void> {
  const all = await snapshots.streams()
  const streams = await durableStreams(snapshots)
  const isRepeat = all.some(({ name }) => name === restoringStream.name)
  const used = isRepeat ? undefined : streams.find(({ lastSeq }) => lastSeq > 0)
  if (used) {
    const message = `These servers are not empty: ${used.name} has been written to. Restore onto new ones, or into a data folder that holds only the keys.`
    throw new HoldpointError('not_empty', message)
  }
  if (all.some(({ name, messages }) => name === `KV_${leaseBucket.name}` && messages > 0))
    throw new HoldpointError('not_empty', "A gate's services are running on these servers. Stop them first.")
  await jetStream.ensureStream(restoringStream)
  for (const { name } of streams) await snapshots.delete(name)
}

async function restoreAll({ jetStream, snapshots }: Servers, frames: AsyncIterator<Frame>): Promise<void> {
  const next = async (): Promise<Frame> => (await frames.next()).value as Frame
  let frame = await next()
  async function* chunks(): AsyncGenerator<Uint8Array> {
    while ((frame = await next()) instanceof Uint8Array) yield frame
  }
  while (!isSummary(frame)) await snapshots.restore(frame as SnapshotHead, chunks(), jetStream.replicas)
}
