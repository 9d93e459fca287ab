import { existsSync, readdirSync } from 'node:fs'
import { lockFolder } from '#embedded'
import type { KeyFolder } from '#keys'
import { JetStream, Snapshots, type StreamFacts } from '#nats'
import { HoldpointError } from '#protocol'
import { Runtime } from '#service'
import { BACKUP_USER, backupPassword, holdStream, restoringStream } from '#topology'
import type { Context } from '../context.js'
import type { DataFolder } from '../data-folder.js'
import { Host } from '../hosting/host.js'
import { createLog } from '../hosting/log.js'
import { startNats } from '../hosting/up.js'

const GATE_STREAM = /^(KV_|OBJ_)?HP_/

export interface Servers {
  keys: KeyFolder
  jetStream: JetStream
  snapshots: Snapshots
}

/** The gate's streams and buckets on disk, found by their names, without those that only say what is under way. */
export async function durableStreams(snapshots: Snapshots): Promise<StreamFacts[]> {
  return (await snapshots.streams()).filter(
    ({ name, isDurable }) =>
      isDurable && GATE_STREAM.test(name) && name !== holdStream.name && name !== restoringStream.name,
  )
}

/** Works on `NATS_URL`, or on the gate that runs on the data folder, or else on a nats-server of its own on that folder. */
export async function withServers<Result>(
  { folder, json }: Context,
  { mayBeNew, needsAll }: { mayBeNew: boolean; needsAll?: true },
  work: (servers: Servers, host: Host) => Promise<Result>,
): Promise<Result> {
  const keys = folder.ownKeys()
  const password = backupPassword(keys)
  const host = new Host()

  const startOwn = async (): Promise<string> => {
    if (!mayBeNew && !existsSync(folder.file('jetstream')))
      throw new HoldpointError('usage', `${folder.path} holds no streams. Pass --data, or set NATS_URL.`)
    const lock = await lockFolder(folder.path)
    host.onStop(() => lock.release())
    folder.prepare()
    return startNats(host, folder, lock, 0, createLog(json))
  }
  let done: { result: Result } | undefined
  await host.run(async () => {
    const given = process.env.NATS_URL || folder.running()?.natsUrl
    const isOwn = given === undefined
    const natsUrl = given ?? (await startOwn())
    const bus = await Runtime.login({ natsUrl, keys }, BACKUP_USER, password)
    host.onStop(() => bus.close())
    const servers = { keys, jetStream: await JetStream.on(bus), snapshots: await Snapshots.on(bus) }
    if (isOwn && needsAll) await assertNoneHidden(folder, servers.snapshots)
    done = { result: await work(servers, host) }
    host.stop()
  })
  if (done) return done.result
  throw new HoldpointError('unavailable', 'The command was interrupted. Run it again.')
}

/** After a crash nats-server can pass over a stream until a service asks for it, and here no service runs. */
async function assertNoneHidden(folder: DataFolder, snapshots: Snapshots): Promise<void> {
  const shown = new Set((await snapshots.streams()).map(({ name }) => name))
  const stored = folder.file('jetstream/HOLDPOINT/streams')
  const hidden = (existsSync(stored) ? readdirSync(stored) : []).filter(
    (name) => GATE_STREAM.test(name) && !shown.has(name),
  )
  if (hidden.length === 0) return
  const message = `nats-server has passed over ${hidden.join(', ')}. Start \`holdpoint up\`, and run this command while it is running.`
  throw new HoldpointError('unavailable', message)
}
