import { existsSync } from 'node:fs'
import { open, rename, rm, stat, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { HoldpointError } from '#protocol'
import { tipOf } from '#receipts'
import { assertNotRestoring, withSweepersHeld } from '#service'
import { ALL_LOGS, receiptStreamOf } from '#topology'
import type { Context } from '../context.js'
import { encode, type Frame, type Summary } from './backup-file.js'
import { durableStreams, withServers, type Servers } from './servers.js'

export async function backUp(context: Context, target: string): Promise<Summary & { bytes: number }> {
  if (target === '' || existsSync(target))
    throw new HoldpointError('usage', `A backup goes to a new file, and "${target}" is not the name of one`)
  const draft = `${target}.${process.pid}.part`
  const summary: Summary = { takenAt: '', streams: [], tips: [] }
  await withServers(context, { mayBeNew: false, needsAll: true }, async (servers, host) => {
    await assertNotRestoring(servers.jetStream)
    const file = await open(draft, 'wx', 0o600)
    host.onStop(() => file.close().finally(() => rm(draft, { force: true })))
    await withSweepersHeld(servers.jetStream, () => writeFile(file, encode(servers.keys, framesOf(servers, summary))))
    await file.sync()
    await rename(draft, target)
  })
  const folder = await open(dirname(target))
  await folder.sync().finally(() => folder.close())
  return { ...summary, bytes: (await stat(target)).size }
}

/**
 * The order makes the backup consistent while the gate works. An event or a vote leaves its queue only once it is in the
 * log, so the queues come before the logs. Whatever a receipt points to was stored before it, so the rest comes after.
 */
async function* framesOf({ jetStream, snapshots }: Servers, summary: Summary): AsyncGenerator<Frame> {
  async function* take(names: string[]): AsyncGenerator<Frame> {
    for (const name of names.filter((name) => !summary.streams.includes(name))) {
      summary.streams.push(name)
      yield* snapshots.take(name)
    }
  }
  summary.takenAt = new Date().toISOString()
  yield* take((await durableStreams(snapshots)).flatMap(({ name, isQueue }) => (isQueue ? name : [])))

  const logs = await jetStream.streamsUnder(ALL_LOGS)
  if (logs.length === 0) throw new HoldpointError('usage', 'These servers hold no log, so there is nothing to back up')
  for (const name of logs) {
    const last = await jetStream.read(name, (await jetStream.lastSequence(name)) || 1)
    if (last) {
      const { seq, hash } = tipOf(last.bytes.toString())
      summary.tips.push({ stream: receiptStreamOf(name), seq, hash })
    }
    yield* take([name])
  }

  yield* take((await durableStreams(snapshots)).map(({ name }) => name))
  yield summary
}
