import { setTimeout as sleep } from 'node:timers/promises'
import { jobsOf, type ActionState, type Job } from '#lifecycle'
import { usualDeadline, type JobCall } from '#service'
import { DELIVER_OPERATION, HOST_OPERATION } from '#topology'
import type { TermContext } from '../leading/term.js'
import type { Projector } from '../state/projector.js'
import type { Writer } from '../writing/writer.js'
import { Alarm, RETRY_MS, SLACK_MS } from './alarm.js'

const MAX_IN_FLIGHT_PER_LANE = 100
const DELIVERY_TIMEOUT_MS = 40_000
/** An executor answers when the tool starts. This is how long the jobs queued in one that has died go unnoticed. */
const HOST_TIMEOUT_MS = 5000
const NEVER_BY_ITSELF_MS = 3_600_000

interface Lane {
  alarm: Alarm
  inFlight: Set<string>
  /** More is due than could be started. */
  isBacklogged: boolean
}

/**
 * Hands due jobs to the service that does them. A job stays due until that service has recorded it, so a crash on
 * either side loses none. Each lane has its own queue and its own limit: one that hangs holds up no other.
 */
export class Dispatcher {
  private readonly lanes = new Map<string, Lane>()

  constructor(
    private readonly context: TermContext,
    private readonly projector: Projector,
    private readonly writer: Writer,
  ) {}

  /** Picks up the jobs that earlier terms left. */
  async start(): Promise<void> {
    const { rows } = await this.projector.checked(() => this.context.rows.lanes())
    for (const { id } of rows) this.lane(id)
  }

  /** Hears of an action that has changed, or that somebody is asking after. */
  note(action: ActionState): void {
    for (const job of jobsOf(action)) this.offer(action, job)
  }

  private offer({ actionId, plan: { agent, tool } }: ActionState, { lane: name, index, dueAt }: Job): void {
    const lane = this.lane(name)
    const key = `${actionId} ${index}`
    const dueAtMs = Date.parse(dueAt)
    if (dueAtMs > Date.now()) return lane.alarm.setFor(dueAtMs + SLACK_MS)
    if (lane.inFlight.has(key)) return
    if (lane.inFlight.size >= MAX_IN_FLIGHT_PER_LANE) return void (lane.isBacklogged = true)
    lane.inFlight.add(key)
    this.run({ actionId, agent, tool, index, dueAt })
      .then(() => {
        lane.inFlight.delete(key)
        // A query is worth most once half the lane is free, but new jobs may keep it from ever being so.
        const isHalfFree = lane.inFlight.size <= MAX_IN_FLIGHT_PER_LANE / 2
        if (lane.isBacklogged) lane.alarm.setFor(isHalfFree ? 0 : Date.now() + RETRY_MS)
        // The action may have moved on meanwhile, and made the same job due again.
        return this.look(actionId)
      })
      .catch(() => lane.alarm.setFor(Date.now() + RETRY_MS))
  }

  private async run(job: JobCall): Promise<void> {
    const [operation, timeoutMs] =
      job.index === undefined ? [HOST_OPERATION, HOST_TIMEOUT_MS] : [DELIVER_OPERATION, DELIVERY_TIMEOUT_MS]
    const call = this.context.runtime.caller.call(operation, JSON.stringify(job), timeoutMs)
    // Not done means that another replica has it, or that its service is in trouble.
    if (!(await call.catch(() => false))) await sleep(RETRY_MS, undefined, { ref: false })
  }

  private async look(actionId: string): Promise<void> {
    const { transition } = await this.writer.submit({ type: 'tick', actionId }, usualDeadline())
    if (transition.action) this.note(transition.action)
  }

  private lane(name: string): Lane {
    const known = this.lanes.get(name)
    if (known) return known
    const lane: Lane = {
      alarm: new Alarm(this.context.signal, NEVER_BY_ITSELF_MS),
      inFlight: new Set(),
      isBacklogged: false,
    }
    this.lanes.set(name, lane)
    lane.alarm.repeat(() => this.startDue(name, lane)).catch(this.context.end)
    return lane
  }

  private async startDue(name: string, lane: Lane): Promise<void> {
    const limit = 2 * MAX_IN_FLIGHT_PER_LANE
    // Cleared before the query, which does not see the jobs that are turned away while it runs.
    lane.isBacklogged = false
    await this.projector.sync()
    const { rows } = await this.projector.checked(() => this.context.rows.earliestJobs(name, limit))
    const due = lane.alarm.takeDue(rows)
    lane.isBacklogged ||= due.length === limit
    await Promise.all(due.map((actionId) => this.look(actionId)))
    if (lane.isBacklogged && lane.inFlight.size === 0) lane.alarm.setFor(Date.now() + RETRY_MS)
  }
}
