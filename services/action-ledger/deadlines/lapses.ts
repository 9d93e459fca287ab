import { dueAt, type ActionState } from '#lifecycle'
import { usualDeadline } from '#service'
import type { TermContext } from '../leading/term.js'
import type { Projector } from '../state/projector.js'
import type { Writer } from '../writing/writer.js'
import { Alarm, RETRY_MS, SLACK_MS } from './alarm.js'

const LAPSES_PER_ROUND = 1000
/** Even with nothing due, the read model is looked at this often, which notices one that was restored or dropped. */
const LONGEST_SLEEP_MS = 5000

/** Lets time pass for the actions whose deadline has come. They are found by an indexed query, so none needs a timer. */
export class Lapses {
  private readonly alarm: Alarm

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
    private readonly writer: Writer,
  ) {
    this.alarm = new Alarm(context.signal, LONGEST_SLEEP_MS)
  }

  run(): Promise<void> {
    return this.alarm.repeat(() => this.applyDue())
  }

  /** Hears of each action that a commit changed. */
  note(action: ActionState): void {
    const due = dueAt(action)
    if (due) this.alarm.setFor(Date.parse(due) + SLACK_MS)
  }

  private async due(limit: number): Promise<string[]> {
    await this.projector.sync()
    return this.alarm.takeDue((await this.projector.checked(() => this.context.rows.earliestLapses(limit))).rows)
  }

  private async applyDue(): Promise<void> {
    // Most rounds find nothing, and for that one row is enough.
    if ((await this.due(1)).length === 0) return
    const deadline = usualDeadline()
    const ids = await this.due(LAPSES_PER_ROUND)
    const ticks = await Promise.all(ids.map((actionId) => this.writer.submit({ type: 'tick', actionId }, deadline)))
    const hasMoved = ticks.some(({ transition }) => transition.draft.receipts.length > 0)
    this.alarm.setFor(Date.now() + (hasMoved ? 0 : RETRY_MS))
  }
}
