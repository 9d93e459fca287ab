import { LRUCache } from 'lru-cache'
import { isOpen, type ActionState, type Recorded } from '#lifecycle'
import type { Tracer } from '#telemetry'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from '../state/action-store.js'

const EXECUTIONS_KEPT = 50_000

const isLive = (action: ActionState): boolean => isOpen(action) || action.status === 'executing'

/** The spans that no process lives through: the wait, the execution and the whole. Each is sent when it is over. */
export class ActionSpans {
  /** An action's state does not say when its execution began. For one that an earlier term began, the log does. */
  private readonly beganAt = new LRUCache<string, string>({ maxSize: EXECUTIONS_KEPT, sizeCalculation: () => 1 })

  constructor(
    private readonly tracer: Tracer,
    private readonly context: TermContext,
    private readonly store: ActionStore,
  ) {}

  note(action: ActionState, before?: ActionState): void {
    const { actionId, status, createdAt, updatedAt, plan, policy, ending } = action
    if (status === before?.status) return
    const failure = status === 'failed' || status === 'unknown' ? status : undefined
    const span = (name: string, from: string, more: Partial<Parameters<Tracer>[1]>): void =>
      this.tracer(actionId, { name, startMs: Date.parse(from), endMs: Date.parse(updatedAt), ...more })
    const attributes = { 'holdpoint.action.status': status }

    if (before?.status === 'pending_approval') span('wait', createdAt, { attributes })
    if (status === 'executing') this.beganAt.set(actionId, updatedAt)
    if (before?.status === 'executing') {
      this.startOfExecution(actionId).then(
        (from) => from && span('execution', from, { attributes, failure }),
        // A span is not worth a retry.
        () => undefined,
      )
    }
    if (isLive(action) || (before && !isLive(before))) return
    span('action', createdAt, {
      isRoot: true,
      failure,
      attributes: {
        ...attributes,
        'holdpoint.action.code': ending?.code,
        'holdpoint.agent': plan.agent,
        'holdpoint.tool': plan.tool,
        'holdpoint.policy.effect': policy.effect,
      },
    })
  }

  private async startOfExecution(actionId: string): Promise<string | undefined> {
    const known = this.beganAt.get(actionId)
    this.beganAt.delete(actionId)
    if (known) return known
    const { logReader, stream } = this.context
    for (const commit of (await this.store.load(actionId))?.commits?.toReversed() ?? []) {
      const lines = (await logReader.commit(stream, commit)).split('\n').filter((line) => line.includes(actionId))
      const consumed = lines
        .map((line) => JSON.parse(line) as Recorded)
        .find((receipt) => receipt.actionId === actionId && receipt.type === 'capability.consumed')
      if (consumed) return consumed.at
    }
    return undefined
  }
}
