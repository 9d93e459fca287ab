import { Gauge } from 'prom-client'
import { HOOK_CHANNEL } from '#config'
import { CALLBACK_LANE, channelOf, type ActionState, type Recorded } from '#lifecycle'
import { counter, histogram, LATENCY_BOUNDS, registry, tracerOf, type Count } from '#telemetry'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from '../state/action-store.js'
import { ActionSpans } from './action-spans.js'

const leading = new Gauge({
  name: 'holdpoint_ledger_leading',
  help: 'Whether this ledger is the writer of the stream. A standby that has never led has no such series.',
  labelNames: ['stream'],
  registers: [registry],
})
const terms = counter('holdpoint_ledger_terms_total', 'How often this ledger has taken the lead.', ['stream'])
const receipts = counter('holdpoint_receipts_total', 'Receipts that this ledger has committed.', ['stream', 'type'])
const failedDeliveries = counter('holdpoint_delivery_failures_total', 'Tries at a delivery that failed.', ['channel'])
const commitSeconds = histogram(
  'holdpoint_commit_seconds',
  'How long a commit took to be signed and stored.',
  ['stream'],
  LATENCY_BOUNDS,
)
const commitReceipts = histogram(
  'holdpoint_commit_receipts',
  'How many receipts a commit held.',
  ['stream'],
  [1, 4, 16, 64, 256, 1024],
)

/** Tells operators what one term does: in metrics, in the process log and, if they are on, in traces. */
export class Watch {
  private readonly counts = new Map<string, Count>()
  private readonly spans?: ActionSpans

  constructor(
    private readonly context: TermContext,
    store: ActionStore,
  ) {
    const tracer = tracerOf('action-ledger')
    this.spans = tracer && new ActionSpans(tracer, context, store)
  }

  /** The term has replayed the log, and is about to take commands. */
  began(): void {
    const { stream, signal, runtime } = this.context
    if (signal.aborted) return
    // Prometheus sees no increase in a series that first appears with its count.
    const channels = Object.entries(runtime.config.settings.channels).flatMap(([name, on]) => (on ? name : []))
    for (const channel of [...channels, HOOK_CHANNEL, channelOf(CALLBACK_LANE)]) failedDeliveries(channel)
    terms(stream).value++
    leading.set({ stream }, 1)
    runtime.log.info({ event: 'lead_taken', stream }, 'This ledger leads the stream')
    signal.addEventListener('abort', () => {
      leading.set({ stream }, 0)
      runtime.log.info({ event: 'lead_ended', stream }, 'This ledger no longer leads the stream')
    })
  }

  /** `beganAt` is on `performance.now()`'s clock. */
  committed(recorded: Recorded[], beganAt: number): void {
    const { stream, runtime } = this.context
    commitSeconds(stream).observe((performance.now() - beganAt) / 1000)
    commitReceipts(stream).observe(recorded.length)
    for (const receipt of recorded) {
      const { type, actionId } = receipt
      this.counts.getOrInsertComputed(type, () => receipts(stream, type)).value++
      if (type === 'execution.unknown') {
        const message = 'Nobody knows how an execution ended; find out, then `holdpoint settle` it'
        runtime.log.warn({ event: 'execution_unknown', stream, actionId }, message)
      } else if (type === 'delivery.failed') {
        const { via, code, dueAt } = receipt.data
        const channel = channelOf(via)
        failedDeliveries(channel).value++
        runtime.log.warn({ event: 'delivery_failed', actionId, channel, code, retryAt: dueAt }, 'A delivery failed')
      }
    }
  }

  /** Hears of each action that a commit changed. */
  note(action: ActionState, before?: ActionState): void {
    this.spans?.note(action, before)
  }
}
