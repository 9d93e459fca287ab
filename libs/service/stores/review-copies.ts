import { Injectable } from '@nestjs/common'
import { hashOf } from '#config'
import { needsCopy, type CopyRef, type Usable } from '#lifecycle'
import { HoldpointError, type Json } from '#protocol'
import { copyStream } from '#topology'
import { Runtime } from '../runtime.js'
import { SealedShelf } from './sealed-shelf.js'

export interface ReviewCopy {
  /** The input's JSON text. */
  json: string
  summary?: string
}

/** The encrypted copies of inputs, which approvers see and which run. */
@Injectable()
export class ReviewCopies {
  private readonly shelf: SealedShelf

  constructor(runtime: Runtime) {
    this.shelf = new SealedShelf(runtime, copyStream, 'copy')
  }

  keep(actionId: string, { json, summary }: ReviewCopy): Promise<CopyRef> {
    return this.shelf.keep(actionId, `${JSON.stringify(summary ?? null)}\n${json}`)
  }

  /** The copy, hashed again, or nothing if none was kept or the action has ended. */
  async read(action: Usable): Promise<(ReviewCopy & { input: Json }) | undefined> {
    if (!needsCopy(action)) return undefined
    const { actionId, plan } = action
    const [summary, json] = (await this.shelf.read(actionId, plan.copy!))?.split('\n') ?? []
    const input = json === undefined ? undefined : (JSON.parse(json) as Json)
    if (input === undefined || hashOf(input) !== plan.inputHash) {
      throw new HoldpointError('input_unavailable', `The review copy of ${actionId} is missing or has been changed`, {
        actionId,
      })
    }
    return { json: json!, input, summary: (JSON.parse(summary!) as string | null) ?? undefined }
  }
}
