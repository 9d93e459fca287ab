import { Injectable } from '@nestjs/common'
import { Vault } from '#keys'
import type { StoredCheckpoint } from '#lifecycle'
import { checkpointTooLarge, HoldpointError, limits, type Principal, type Upload } from '#protocol'
import { checkpointStream, checkpointSubject } from '#topology'
import { Runtime } from '../runtime.js'

/**
 * The archives of checkpoints. Each chunk is encrypted, and written once to a subject of its own, so any replica can
 * take or serve any chunk. An archive also has one owner, written once: the action that it belongs to.
 */
@Injectable()
export class CheckpointStore {
  private opened?: Vault

  constructor(private readonly runtime: Runtime) {}

  /** The ledger asks only about owners, and is not given the data key. */
  private get vault(): Vault {
    return (this.opened ??= new Vault(this.runtime.keys.read('data.key')))
  }

  /** Nobody but its sender can name an upload. */
  keyOf({ name, tenant }: Principal, uploadId: string): string {
    return this.vault.name('checkpoint', name, tenant, uploadId)
  }

  async put(stream: string, key: string, index: number, chunk: Buffer): Promise<void> {
    this.assertFits(index * limits.chunkBytes + chunk.length)
    const subject = checkpointSubject(stream, key, index)
    if (await this.runtime.jetStream.appendOnce(subject, this.vault.sealBytes(subject, chunk))) return
    if ((await this.get(stream, key, index))?.equals(chunk)) return
    throw new HoldpointError('idempotency_conflict', `Chunk ${index} of this upload was already sent, with other bytes`)
  }

  /** Gives nothing if it is gone, or is not what was stored in this place. */
  async get(stream: string, key: string, index: number): Promise<Buffer | undefined> {
    const subject = checkpointSubject(stream, key, index)
    const stored = await this.runtime.jetStream.lastOn(checkpointStream(stream).name, subject)
    try {
      return stored && this.vault.openBytes(subject, stored.bytes)
    } catch {
      return undefined
    }
  }

  /** Makes an upload this action's, and throws unless all of it is there. */
  async adopt(stream: string, actionId: string, { key, bytes, storedBytes }: StoredCheckpoint): Promise<void> {
    this.assertFits(Math.max(bytes, storedBytes))
    // Owning it first keeps the sweeper from taking it for an orphan once it has been found whole.
    const { owner } = await this.claim(stream, key, actionId)
    if (owner !== actionId) throw incomplete('belongs to another action, or was left for too long')
    const last = Math.ceil(storedBytes / limits.chunkBytes) - 1
    const subjects = await this.runtime.jetStream.subjectsOf(
      checkpointStream(stream).name,
      checkpointSubject(stream, key, '*'),
    )
    for (let index = 0; index <= last; index++)
      if (!subjects.has(checkpointSubject(stream, key, index))) throw incomplete(`lacks chunk ${index}`)
    if ((await this.get(stream, key, last))?.length !== storedBytes - last * limits.chunkBytes)
      throw incomplete('is not of the size that the request states')
  }

  /** Gives who owns it afterwards, and since when. */
  async claim(stream: string, key: string, owner: string): Promise<{ owner?: string; at: Date }> {
    const isOurs = await this.runtime.jetStream.appendOnce(checkpointSubject(stream, key, 'owner'), Buffer.from(owner))
    return isOurs ? { owner, at: new Date() } : ((await this.ownerOf(stream, key)) ?? { at: new Date() })
  }

  async ownerOf(stream: string, key: string): Promise<{ owner: string; at: Date } | undefined> {
    const { name } = checkpointStream(stream)
    const stored = await this.runtime.jetStream.lastOn(name, checkpointSubject(stream, key, 'owner'))
    return stored && { owner: Buffer.from(stored.bytes).toString(), at: stored.at }
  }

  describe(sender: Principal, { uploadId, ...checkpoint }: Upload): StoredCheckpoint {
    return { ...checkpoint, key: this.keyOf(sender, uploadId) }
  }

  private assertFits(bytes: number): void {
    const { checkpointMaxBytes } = this.runtime.config.settings
    if (bytes > checkpointMaxBytes) throw checkpointTooLarge(checkpointMaxBytes)
  }
}

function incomplete(why: string): HoldpointError {
  return new HoldpointError('upload_incomplete', `The checkpoint's upload ${why}. Send it again, as a new upload.`)
}
