import { randomUUID } from 'node:crypto'
import { Controller } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { Config } from '#config'
import { needsCheckpoint } from '#lifecycle'
import { HoldpointError, limits, streamOf, whyNotReady, type AnswerOf } from '#protocol'
import { CheckpointStore, LedgerClient, Presenter, StreamAssignments, type PublicCall } from '#service'
import { answerEach } from '#transport'

@Controller()
export class CheckpointsController {
  constructor(
    private readonly config: Config,
    private readonly assignments: StreamAssignments,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
    private readonly store: CheckpointStore,
  ) {}

  /** Nothing is kept of an upload but its chunks. */
  @EventPattern('startUpload')
  startUpload(calls: PublicCall<'startUpload'>[]): void {
    const maxBytes = this.config.settings.checkpointMaxBytes
    for (const call of calls) call.answer({ uploadId: randomUUID(), maxBytes, chunkBytes: limits.chunkBytes })
  }

  @EventPattern('putChunk')
  putChunk(calls: PublicCall<'putChunk'>[]): void {
    answerEach(calls, async ({ sender, data: { uploadId, index, data } }): Promise<AnswerOf<'putChunk'>> => {
      const chunk = Buffer.from(data, 'base64')
      // Node skips what is not base64, so a length that does not add up is how that shows.
      if (Math.ceil(chunk.length / 3) * 4 !== data.length || chunk.length > limits.chunkBytes)
        throw new HoldpointError('invalid_request', `data must be up to ${limits.chunkBytes} bytes, in padded base64`)
      const stream = await this.assignments.streamOf(sender.name)
      await this.store.put(stream, this.store.keyOf(sender, uploadId), index, chunk)
      return { bytes: chunk.length }
    })
  }

  @EventPattern('getChunk')
  getChunk(calls: PublicCall<'getChunk'>[]): void {
    answerEach(
      calls,
      async ({ sender: viewer, data: { actionId, index }, deadline }): Promise<AnswerOf<'getChunk'>> => {
        const keyOf = async (): Promise<string> => {
          const { action } = await this.ledger.send({ type: 'read', actionId, viewer }, deadline)
          const { checkpoint } = action.plan
          if (!checkpoint || index * limits.chunkBytes >= checkpoint.storedBytes)
            throw new HoldpointError('not_found', `${actionId} has no checkpoint with a chunk ${index}`)
          if (!needsCheckpoint(action)) throw whyNotReady(this.presenter.notReady(action))
          return checkpoint.key
        }
        const chunk = await this.store.get(streamOf(actionId), await keyOf(), index)
        if (chunk) return { data: chunk.toString('base64') }
        // The action may have ended since it was read, and then that is the reason.
        await keyOf()
        const message = `Chunk ${index} of the checkpoint of ${actionId} is missing or has been changed`
        throw new HoldpointError('checkpoint_damaged', message, { actionId })
      },
    )
  }
}
