import type { CommandOf, Ruling } from './commands.js'
import type { EventData } from './events.js'
import { isSamePerson, later, type ActionState, type Delivery, type Terms } from './state.js'

const MAX_BACKOFF_MS = 3_600_000
/** A channel passes on what an outside service asks for, which may be no time at all that a date can hold. */
const MAX_WAIT_MS = 24 * MAX_BACKOFF_MS
/** In a row. With the back-off, that is about a week. */
const MAX_FAILURES = 180

/** What a card shows of the action. When this changes, each card that follows the action is due again. */
export function faceOf({ status, approval }: ActionState): string {
  if (status === 'pending_approval') return `${approval!.approvalId} ${approval!.votes.length}`
  return status === 'capability_issued' || status === 'executing' ? 'approved' : status
}

/** Whether the delivery's recipient still has something to decide. */
export function isAsking({ status, approval }: ActionState, { approvalId, person }: Delivery): boolean {
  if (status !== 'pending_approval' || approval!.approvalId !== approvalId) return false
  return person === undefined || !approval!.votes.some(({ approver }) => isSamePerson(approver, person))
}

export function deliveryDueAt(action: ActionState, delivery: Delivery): string | undefined {
  if (delivery.dueAt !== undefined && isAsking(action, delivery)) return delivery.dueAt
  // An agent is woken only when there is something for it to do or to know.
  if (delivery.kind === 'wake-up' && (action.status === 'pending_approval' || action.status === 'executing'))
    return undefined
  return delivery.follows && delivery.shown !== faceOf(action) ? (delivery.dueAt ?? action.updatedAt) : undefined
}

/** Each agent's callback is a lane of its own. */
export const CALLBACK_LANE = 'callback:'

export function wakeUpFor(agent: string): Delivery {
  return {
    approvalId: '',
    via: CALLBACK_LANE + agent,
    kind: 'wake-up',
    status: 'pending',
    failures: 0,
    steps: 0,
    follows: true,
  }
}

export function openDeliveries(approvalId: string, { notify = [] }: Terms, at: string): Delivery[] {
  return notify.map(({ via, person, address, afterMs = 0, escalation }) => {
    const kind = escalation ? 'escalation' : 'request'
    return {
      approvalId,
      via,
      person,
      address,
      kind,
      status: 'pending',
      failures: 0,
      steps: 0,
      dueAt: later(at, afterMs),
    }
  })
}

/** Each step of a delivery is recorded once, and whatever the action has become: a card that was posted must be closed. */
export function recordDelivery(
  action: ActionState,
  { index, steps, report }: CommandOf<'delivery'>,
  now: string,
): Ruling {
  const delivery = action.deliveries[index]
  if (delivery?.steps !== steps) {
    return { refusal: { code: 'outcome_conflict', message: 'This step of the delivery is already on record' } }
  }
  const { outcome, againMs, isFinal, ...rest } = report
  const isGivenUp = outcome === 'failed' && (isFinal || delivery.failures + 1 >= MAX_FAILURES)
  const backoffMs = outcome === 'failed' ? Math.min(1000 * 2 ** delivery.failures, MAX_BACKOFF_MS) : undefined
  const waitMs = isGivenUp
    ? undefined
    : againMs === undefined
      ? backoffMs
      : Math.min(Math.max(againMs || 0, 0), MAX_WAIT_MS)
  const data = {
    delivery: index,
    via: delivery.via,
    dueAt: waitMs === undefined ? undefined : later(now, waitMs),
    ...rest,
  }
  return { events: [{ type: `delivery.${outcome}`, data }] }
}

type Step = { type: `delivery.${'progressed' | 'sent' | 'failed'}`; at: string; data: EventData['delivery.sent'] }

export function afterStep({ deliveries, approval }: ActionState, { type, at, data }: Step): Delivery[] {
  const before = deliveries[data.delivery]!
  const hasFailed = type === 'delivery.failed'
  const after: Delivery = Object.assign({}, before, {
    steps: before.steps + 1,
    status: hasFailed ? 'failed' : type === 'delivery.sent' ? 'sent' : before.status,
    failures: hasFailed ? before.failures + 1 : type === 'delivery.sent' ? 0 : before.failures,
    code: type === 'delivery.progressed' ? before.code : data.code,
    sentAt: before.sentAt ?? (type === 'delivery.sent' ? at : undefined),
    dueAt: data.dueAt,
    memo: data.memo ?? before.memo,
    follows: hasFailed && data.dueAt === undefined ? undefined : (data.follows ?? before.follows),
    shown: data.shown ?? before.shown,
  })
  const changed = deliveries.with(data.delivery, after)

  // A reminder counts from when the request really went out, so downtime never brings both at once.
  // One that was given up gets its reminder too, since that may be the person's only chance to hear of it.
  const { approvalId, via, person, address, kind } = before
  const isOver = after.sentAt !== undefined || (hasFailed && after.dueAt === undefined)
  const isFirstOver = kind === 'request' && before.sentAt === undefined && isOver
  if (!isFirstOver || approval!.remindAfterMs === undefined || approval!.approvalId !== approvalId) return changed
  const dueAt = later(at, approval!.remindAfterMs)
  return [
    ...changed,
    {
      approvalId,
      via,
      person,
      address,
      kind: 'reminder',
      of: data.delivery,
      status: 'pending',
      failures: 0,
      steps: 0,
      dueAt,
    },
  ]
}
