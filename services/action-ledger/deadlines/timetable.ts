import { deliveryDueAt, dueAt, type ActionState } from '#lifecycle'
import { DEFAULT_TIMEOUT_MS, HoldpointError } from '#protocol'
import { DELIVER_OPERATION } from '#topology'
import type { TermContext } from '../leading/term.js'
import type { Projector } from '../state/projector.js'
import type { Writer } from '../writing/writer.js'
import { Alarm } from './alarm.js'

const LAPSES_PER_ROUND = 1000
const MAX_DELIVERIES_IN_FLIGHT = 500
const DELIVERY_TIMEOUT_MS = 30_000
/** Deadlines that fall close together share a query. */
const SLACK_MS = 20
const RETRY_MS = 1000

/** Acts on deadlines. They come from an indexed query, so parked actions need no timers and a crash loses none. */
export class Timetable {
  private readonly lapses: Alarm
  private readonly deliveries: Alarm
  private readonly delivering = new Set<string>()
  private hasDeliveriesWaiting = false

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
    private readonly writer: Writer,
  ) {
    this.lapses = new Alarm(context.signal)
    this.deliveries = new Alarm(context.signal)
  }

  async run(): Promise<void> {
    await Promise.all([
      this.repeat(this.lapses, () => this.applyLapses()),
      this.repeat(this.deliveries, () => this.startDeliveries()),
    ])
  }

  /** Hears of each action that a commit changed. */
  note(action: ActionState): void {
    const lapseAt = dueAt(action)
    if (lapseAt) this.lapses.setFor(Date.parse(lapseAt) + SLACK_MS)
    const deliverAt = deliveryDueAt(action)
    if (!deliverAt) return
    if (deliverAt <= action.updatedAt) this.deliver(action.actionId, action)
    else this.deliveries.setFor(Date.parse(deliverAt) + SLACK_MS)
  }

  private async repeat(alarm: Alarm, round: () => Promise<void>): Promise<void> {
    do {
      await round().catch((error: unknown) => {
        if (!(error instanceof HoldpointError)) throw error
        alarm.setFor(Date.now() + RETRY_MS)
      })
    } while (await alarm.sleep())
  }

  /** The ids that are due now. It sets the alarm for what comes after them. */
  private async due(column: 'due_at' | 'deliver_at', alarm: Alarm, limit: number): Promise<string[]> {
    await this.projector.sync()
    const { rows } = await this.projector.checked(() => this.context.rows.earliest(column, limit))
    const now = Date.now()
    for (const { atMs } of rows) if (atMs > now) alarm.setFor(atMs + SLACK_MS)
    return rows.filter(({ atMs }) => atMs <= now).map(({ id }) => id)
  }

  private async applyLapses(): Promise<void> {
    // Most rounds find nothing, and for that one row is enough.
    if ((await this.due('due_at', this.lapses, 1)).length === 0) return
    const deadline = performance.now() + DEFAULT_TIMEOUT_MS
    const ids = await this.due('due_at', this.lapses, LAPSES_PER_ROUND)
    const ticks = await Promise.all(ids.map((actionId) => this.writer.submit({ type: 'tick', actionId }, deadline)))
    const hasMoved = ticks.some(({ transition }) => transition.events.length > 0)
    this.lapses.setFor(Date.now() + (hasMoved ? 0 : RETRY_MS))
  }

  private async startDeliveries(): Promise<void> {
    const limit = 2 * MAX_DELIVERIES_IN_FLIGHT
    const ids = await this.due('deliver_at', this.deliveries, limit)
    this.hasDeliveriesWaiting = ids.length === limit
    for (const actionId of ids) this.deliver(actionId)
  }

  private deliver(actionId: string, known?: ActionState): void {
    if (this.delivering.has(actionId)) return
    if (this.delivering.size >= MAX_DELIVERIES_IN_FLIGHT) {
      this.hasDeliveriesWaiting = true
      return
    }
    this.delivering.add(actionId)
    this.attemptDelivery(actionId, known)
      // It is still due, so the next round finds it.
      .catch(() => this.deliveries.setFor(Date.now() + RETRY_MS))
      .finally(() => {
        this.delivering.delete(actionId)
        if (this.hasDeliveriesWaiting) this.deliveries.setFor(Date.now() + SLACK_MS)
      })
  }

  private async attemptDelivery(actionId: string, known?: ActionState): Promise<void> {
    const soon = (): number => performance.now() + DEFAULT_TIMEOUT_MS
    const action = known ?? (await this.writer.submit({ type: 'tick', actionId }, soon())).transition.action
    const deliverAt = action && deliveryDueAt(action)
    if (!deliverAt || Date.parse(deliverAt) > Date.now()) return
    const { approvalId, delivery } = action.approval!
    const { failures } = delivery!
    // With this id, the next term takes over an attempt that is under way, and does not make a second.
    const { code } = (await this.context.runtime.caller
      .call(DELIVER_OPERATION, JSON.stringify(action), DELIVERY_TIMEOUT_MS, `${approvalId}-${failures}`)
      .catch((error: unknown) => error)) as { code?: string }
    await this.writer.submit({ type: 'delivered', actionId, approvalId, failures, code }, soon())
  }
}
