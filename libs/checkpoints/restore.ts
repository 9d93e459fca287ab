import { randomUUID } from 'node:crypto'
import { open, unlink, type FileHandle } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { createGunzip } from 'node:zlib'
import { HoldpointError, limits, messageOf, type Checkpoint, type Json, type RestoreOptions } from '#protocol'
import { damaged } from './format.js'
import { download, meter, type Calls } from './transfer.js'
import { unpack } from './unpack.js'
import { Workspace } from './workspace.js'

export interface Restored {
  state?: Json
  workspace?: Workspace
}

/** Downloads the whole archive, checks its digest, and only then restores it. If it fails, it leaves nothing behind. */
export async function restore(
  gate: Calls,
  actionId: string,
  recorded: Checkpoint,
  { workspace: folder, onProgress }: RestoreOptions,
): Promise<Restored> {
  let workspace: Workspace | undefined
  let spool: FileHandle | undefined
  try {
    if (recorded.entries !== undefined) workspace = Workspace.at(folder)
    spool = await openSpool()
    const count = meter(onProgress, 'downloading', recorded.storedBytes)
    for await (const chunk of download(gate, actionId, recorded)) {
      await spool.appendFile(chunk)
      count(chunk.length)
    }
    // Room for a few slabs lets the next be inflated while this one is written.
    const options = { chunkSize: limits.chunkBytes, readableHighWaterMark: 4 * limits.chunkBytes }
    const tar = createGunzip(options)
    pipeline(spool.createReadStream({ start: 0, highWaterMark: limits.chunkBytes }), tar).catch(() => undefined)
    const json = await unpack(tar, recorded, workspace, meter(onProgress, 'restoring', recorded.bytes))
    return { state: json === undefined ? undefined : (JSON.parse(json) as Json), workspace }
  } catch (cause) {
    await workspace?.remove()
    if (cause instanceof HoldpointError) throw cause
    if (!(cause as NodeJS.ErrnoException).syscall) throw damaged(`of ${actionId} is not an archive that can be read`)
    const message = `The checkpoint of ${actionId} could not be restored: ${messageOf(cause)}`
    throw new HoldpointError('restore_failed', message, { actionId, cause })
  } finally {
    await spool?.close()
  }
}

/** A file without a name: nothing can swap it once it has been checked, and a crash leaves nothing of it. */
async function openSpool(): Promise<FileHandle> {
  const path = join(tmpdir(), `holdpoint-${randomUUID()}`)
  const spool = await open(path, 'wx+', 0o600)
  await unlink(path)
  return spool
}
