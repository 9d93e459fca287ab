import { Injectable } from '@nestjs/common'
import type { ActionState, CopyRef } from '#lifecycle'
import { limits, type Json } from '#protocol'
import { Runtime, SealedShelf } from '#service'
import { resultStream } from '#topology'

/** Hosted tools' results: encrypted, outside the log, and gone after a while. */
@Injectable()
export class Results {
  private readonly shelf: SealedShelf

  constructor(runtime: Runtime) {
    this.shelf = new SealedShelf(runtime, resultStream, 'result')
  }

  /** Gives nothing for a result that is too large to keep. */
  async keep(actionId: string, json: string): Promise<CopyRef | undefined> {
    return Buffer.byteLength(json) > limits.inputBytes ? undefined : this.shelf.keep(actionId, json)
  }

  async read({ actionId, result }: ActionState): Promise<Json | undefined> {
    const json = result && (await this.shelf.read(actionId, result))
    return json === undefined ? undefined : (JSON.parse(json) as Json)
  }
}
