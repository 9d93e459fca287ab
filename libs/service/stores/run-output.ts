import { Injectable } from '@nestjs/common'
import { HoldpointError, type AnswerOf, type OutputPart } from '#protocol'
import { outputStream, outputSubject } from '#topology'
import { Presenter } from '../presenter.js'
import { Runtime } from '../runtime.js'

/** Even if every character needs an escape, a page with one more part fits one NATS message. */
const PAGE_LENGTH = 128 * 1024
const PAGE_PARTS = 500

/** What the steps of runs print: encrypted, and outside the log. */
@Injectable()
export class RunOutput {
  private isThere = false

  constructor(
    private readonly runtime: Runtime,
    private readonly presenter: Presenter,
  ) {}

  async keep(runId: string, part: OutputPart): Promise<void> {
    const sealed = this.presenter.vault.seal(`${runId} output`, JSON.stringify(part))
    await this.open()
    await this.runtime.jetStream.append(outputSubject(runId), sealed)
  }

  /** The cursor is the next message, and the last step and part that were read. */
  async read(runId: string, cursor = '1.0.-1'): Promise<AnswerOf<'runOutput'>> {
    if (!/^[1-9]\d{0,14}\.\d{1,4}\.-?\d{1,16}$/.test(cursor))
      throw new HoldpointError('invalid_request', 'The cursor is not one that an earlier page from this gate gave')
    let [seq, step, part] = cursor.split('.').map(Number) as [number, number, number]
    const items: OutputPart[] = []
    let more = true
    await this.open()
    for (let length = 0, reads = 0; more && length < PAGE_LENGTH && reads < PAGE_PARTS; reads++) {
      const stored = await this.runtime.jetStream.read(outputStream.name, seq, outputSubject(runId))
      more = stored !== undefined
      if (!stored) break
      seq = stored.seq + 1
      const item = JSON.parse(this.presenter.vault.open(`${runId} output`, stored.bytes.toString())) as OutputPart
      if (item.step < step || (item.step === step && item.part <= part)) continue
      ;({ step, part } = item)
      length += item.text.length
      items.push(item)
    }
    return { items, cursor: [seq, step, part].join('.'), more }
  }

  private async open(): Promise<void> {
    if (!this.isThere) await this.runtime.jetStream.ensureStream(outputStream)
    this.isThere = true
  }
}
