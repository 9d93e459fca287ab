import { requestApproval } from './approval.js'
import type { CommandOf, Transition } from './commands.js'
import type { Draft } from './draft.js'
import type { Event, Recorded } from './events.js'
import { standsUntil } from './standing.js'
import { isOpen, type ActionState, type Route, type Terms } from './state.js'
import { MAY_HAVE_RUN, withWarning } from './warning.js'

/** `was` is the status that the log had for it. */
interface Doubted {
  epoch: number
  was: ActionState['status']
}

export interface DoubtEventData {
  /** Its votes and capabilities no longer count. A new request for approval follows. */
  'approval.voided': Doubted
  /** Its outcome is unknown. */
  'execution.doubted': Doubted
}

/**
 * After a loss, nothing that could have run since may run on the strength of what the log holds. Deadlines are not
 * applied first: to say that such an action expired would be to say that it never ran.
 */
export function doubt(draft: Draft, { actionId, epoch }: CommandOf<'doubt'>, now: string): Transition {
  const action = draft.action(actionId)
  const events = action && action.plan.epoch !== epoch ? doubtsAbout(action, epoch, now) : []
  for (const event of events) draft.record(actionId, now, event)
  return { draft, action: draft.action(actionId) }
}

function doubtsAbout(action: ActionState, epoch: number, now: string): Event[] {
  const { plan, approval, status, edits = [] } = action
  const stands = (standsUntil(action) ?? now) > now
  const revoked: Event[] = stands ? [{ type: 'standing.revoked', data: { by: 'restore' } }] : []
  if (!isOpen(action) && status !== 'executing') return revoked
  const data = { epoch, was: status }
  // An action that was allowed and kept no copy has nothing to show to a person.
  const canAsk = isOpen(action) && now < action.expiresAt && (approval ?? plan.copy) !== undefined
  if (!canAsk) return [...revoked, { type: 'execution.doubted', data }]
  const request = requestApproval(action.actionId, epoch + edits.length + 1, termsOf(action, now))
  return [...revoked, { type: 'approval.voided', data }, request]
}

/** The pinned terms, as they stand by now. What was due later is still due at that time. */
function termsOf({ approval, deliveries }: ActionState, now: string): Terms {
  if (!approval) return { quorum: 1 }
  const { approvalId, approvers, quorum, remindAfterMs, escalate, escalatesAt, standing } = approval
  const msUntil = (time: string): number => Math.max(0, Date.parse(time) - Date.parse(now))
  const notify = deliveries
    .filter((delivery) => delivery.approvalId === approvalId && delivery.kind !== 'reminder')
    .map(({ via, person, address, kind, steps, dueAt }): Route => {
      const afterMs = steps === 0 ? msUntil(dueAt!) || undefined : undefined
      return { via, person, address, afterMs, escalation: kind === 'escalation' || undefined }
    })
  return {
    approvers,
    quorum,
    notify: notify.length > 0 ? notify : undefined,
    remindAfterMs,
    escalate: escalatesAt === undefined ? undefined : { ...escalate!, afterMs: msUntil(escalatesAt) },
    standing,
  }
}

export function afterDoubt(
  action: ActionState,
  { type, data }: Extract<Recorded, { type: keyof DoubtEventData }>,
): Partial<ActionState> {
  const plan = { ...action.plan, epoch: data.epoch, inDoubt: true as const }
  if (type === 'execution.doubted')
    return { plan, status: 'unknown', ending: { code: 'log_lost', reason: MAY_HAVE_RUN } }
  // An agent that was told of the first approval must be told of the second too.
  const deliveries = action.deliveries.map((delivery) =>
    delivery.kind === 'wake-up' ? { ...delivery, shown: undefined } : delivery,
  )
  return { plan, deliveries, policy: withWarning(action.policy), capabilityExpiresAt: undefined }
}
