import type { ActionState } from '#lifecycle'
import type { JetStream } from '#nats'
import { resultStream } from '#topology'

/**
 * Deletes the batches of hosted tools' results that no kept action points to. A batch that is no newer than a pruned
 * action's holds only actions that were planned before the retention began, and a pass notes every one of those.
 */
export class ResultSweep {
  private lastPruned = 0
  private readonly kept = new Set<number>()

  constructor(
    private readonly jetStream: JetStream,
    private readonly stream: string,
  ) {}

  note({ result }: ActionState, isPruned: boolean): void {
    if (!result) return
    if (isPruned) this.lastPruned = Math.max(this.lastPruned, result[0])
    else this.kept.add(result[0])
  }

  async sweep(): Promise<void> {
    const { jetStream, kept, lastPruned } = this
    if (lastPruned === 0) return
    const { name, subjects } = resultStream(this.stream)
    const from = async (seq: number): Promise<number> => (await jetStream.read(name, seq, subjects[0]))?.seq ?? Infinity
    const oldest = await from(1)
    // Usually the oldest batches are all done with, and go in one request.
    const firstKept = [...kept].reduce(
      (least, batch) => (batch < oldest ? least : Math.min(least, batch)),
      lastPruned + 1,
    )
    if (firstKept > oldest) await jetStream.purgeBefore(name, firstKept)
    for (let batch = await from(firstKept); batch <= lastPruned; batch = await from(batch + 1))
      if (!kept.has(batch)) await jetStream.deleteMessage(name, batch)
  }
}
