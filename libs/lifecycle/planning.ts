import { count, decidedAt, requestApproval } from './approval.js'
import { fits, reservationOf } from './budgets.js'
import { grant, resume } from './capability.js'
import type { CommandOf, Ruling } from './commands.js'
import { lapse } from './deadlines.js'
import type { Draft, World } from './draft.js'
import { use } from './execution.js'
import { covers } from './standing.js'
import { isOpen, later, type ActionState } from './state.js'

export function isOverBudget(draft: Draft, { charges = [] }: CommandOf<'plan'>, now: string): boolean {
  return charges.some((charge) => !fits(draft.entry(charge.key)?.spending, charge, now))
}

/** Records a new action, and what it does to earlier ones and they to it. */
export function plan(draft: Draft, command: CommandOf<'plan'>, now: string): ActionState {
  const { actionId, plan, ttlMs, policy, terms, cooldownMs = 0 } = command
  const denied = terms && draft.actionAt(plan.repeatKey)
  const isCoolingDown = denied !== undefined && now < later(decidedAt(denied)!, cooldownMs)
  const key = plan.inDoubt ? undefined : terms?.standing?.key
  const grantor = draft.actionAt(key)
  const isCovered =
    grantor !== undefined && grantor.approval?.standing?.key === key && covers(grantor, command.amounts ?? {}, now)
  // A request that goes nowhere supersedes nothing.
  const isRefused = policy.effect === 'deny' || (isCoolingDown && !isCovered)
  const earlier = isRefused ? undefined : draft.actionAt(plan.supersedeKey)

  const data = { expiresAt: later(now, ttlMs), ...plan }
  if (isRefused) data.supersedeKey = undefined
  // A caller that has its answer at once needs no waking.
  if (!plan.byEvent && (isRefused || !(plan.hosted || (terms && !isCovered)))) data.wakes = undefined
  draft.record(actionId, now, { type: 'action.planned', data })
  let action = draft.record(actionId, now, { type: 'policy.decision', data: policy })
  if (earlier) supersede(draft, earlier, actionId, now)
  const charges = command.charges?.map((charge) => reservationOf(charge, now))
  if (charges) action = draft.record(actionId, now, { type: 'budget.reserved', data: { charges } })
  if (!terms) return action

  if (isRefused) {
    const { by, sealedReason: reason } = denied!.ending!
    return draft.record(actionId, now, {
      type: 'approval.repeated',
      data: { repeats: denied!.actionId, by: by!, reason },
    })
  }
  action = draft.record(
    actionId,
    now,
    requestApproval(actionId, (plan.epoch ?? 0) + 1, isCovered ? { approvers: terms.approvers, quorum: 1 } : terms),
  )
  if (!isCovered) return action
  const ballot = {
    decision: 'approved',
    approver: grantor.standing!.by,
    via: 'standing',
    standing: grantor.actionId,
    callId: '',
  } as const
  draft.record(grantor.actionId, now, { type: 'standing.used', data: { by: actionId } })
  return draft.record(actionId, now, count(action, ballot)[0]!)
}

function supersede(draft: Draft, earlier: ActionState, by: string, now: string): void {
  const lapsed = lapse(earlier, now)
  const current = lapsed ? draft.record(earlier.actionId, now, lapsed) : earlier
  if (isOpen(current)) draft.record(earlier.actionId, now, { type: 'action.superseded', data: { by } })
}

/** The first request and each repeat of it hear where the action stands. A repeat does not rotate the capability. */
export function answerPlan(world: World, action: ActionState, command: CommandOf<'plan'>, now: string): Ruling {
  if (action.plan.requestHash !== command.plan.requestHash) {
    const message = 'This idempotency key or call id was already used for a different request'
    return { refusal: { code: 'idempotency_conflict', message } }
  }
  if (action.plan.hosted || action.plan.run) return {}
  // An allowed action gets a capability in the commit that plans it, so one without any is new.
  const isNew = action.status === 'approved' && !action.approval && action.grants.length === 0
  if (isNew && command.executionTtlMs !== undefined) return useAtOnce(world, action, command, now)
  // A delayed copy of the call that planned it must not be handed a capability that a later call asked for.
  const { callId } = command.grant
  if (action.grants.includes(callId) && !command.plan.byEvent) return resume(action, command.grant, now)
  return grant(action, command.grant, now)
}

/** Planning and use are the same moment, so the decision that was just made is also the clearance. */
function useAtOnce(world: World, action: ActionState, command: CommandOf<'plan'>, now: string): Ruling {
  const { actionId, plan, policy, grant, runningAs, executionTtlMs } = command
  const viewer = { role: 'agent', name: plan.agent, tokenId: plan.tokenId } as const
  const clearance = { inputHash: plan.inputHash, policy, executionTtlMs: executionTtlMs!, checksFollow: false }
  return use(world, action, { type: 'use', actionId, viewer, attempt: runningAs!, grant, clearance }, now)
}
