import { invalidCapability, noSuchAction } from '#protocol'
import { maySee } from './access.js'
import { recordDelivery, vote } from './approval.js'
import { grant, resume } from './capability.js'
import type { Command, CommandOf, Refusal, Ruling, Transition } from './commands.js'
import { lapse } from './deadlines.js'
import type { Event } from './events.js'
import { evolve } from './evolve.js'
import { report, settle, start, use } from './execution.js'
import { isOpen, later, type ActionState } from './state.js'

/**
 * Every rule of the lifecycle is reached from here. Deadlines are applied first, so that no command acts on an action
 * whose time has run out, however late the ledger's own timer is.
 */
export function decide(before: ActionState | undefined, command: Command, now: string): Transition {
  const { actionId } = command
  const events: Event[] = []
  let action = before
  const apply = (event: Event): void => {
    events.push(event)
    action = evolve(action, { actionId, at: now, ...event })
  }

  if (!action && command.type === 'plan') plan(command, now).forEach(apply)
  // Someone else's action looks exactly like one that does not exist.
  if (!action || ('viewer' in command && !maySee(command.viewer, action))) return { events, refusal: absent(command) }

  const lapsed = lapse(action, now)
  if (lapsed) apply(lapsed)
  const { events: ruled, refusal, generation, needsClearance } = rule(action, command, now)
  ruled?.forEach(apply)
  return { events, refusal, generation, needsClearance, action }
}

function absent(command: Command): Refusal {
  const isCapability = command.type === 'use' && command.generation !== undefined
  return (isCapability ? invalidCapability() : noSuchAction(command.actionId)).toJSON()
}

function rule(action: ActionState, command: Command, now: string): Ruling {
  switch (command.type) {
    case 'plan':
      return answerPlan(action, command, now)
    case 'vote':
      return vote(action, command)
    case 'cancel':
      return cancel(action, command)
    case 'resume':
      return resume(action, command.grant, now)
    case 'use':
      return use(action, command, now)
    case 'start':
      return start(action, command, now)
    case 'report':
      return report(action, command)
    case 'settle':
      return settle(action, command)
    case 'delivered':
      return recordDelivery(action, command, now)
    case 'read':
    case 'tick':
      return {}
  }
}

function plan({ actionId, plan, ttlMs, policy, terms }: CommandOf<'plan'>, now: string): Event[] {
  const events: Event[] = [
    { type: 'action.planned', data: { expiresAt: later(now, ttlMs), ...plan } },
    { type: 'policy.decision', data: policy },
  ]
  if (policy.effect !== 'ask') return events
  const approvalId = `${actionId.replace(/^act_/, 'apr_')}_1`
  return [...events, { type: 'approval.requested', data: { approvalId, quorum: 1, ...terms } }]
}

/** The first request and each repeat of it hear where the action stands. A repeat does not rotate the capability. */
function answerPlan(action: ActionState, command: CommandOf<'plan'>, now: string): Ruling {
  if (action.plan.requestHash !== command.plan.requestHash) {
    const message = 'This idempotency key or call id was already used for a different request'
    return { refusal: { code: 'idempotency_conflict', message } }
  }
  // A delayed copy of the call that planned it must not be handed a capability that a later call asked for.
  const { callId } = command.grant
  if (action.grants.includes(callId) && !command.plan.byEvent) return resume(action, command.grant, now)
  return grant(action, command.grant, now)
}

function cancel(action: ActionState, { viewer, reason }: CommandOf<'cancel'>): Ruling {
  if (!isOpen(action)) return {}
  return { events: [{ type: 'action.cancelled', data: { by: viewer.name, tokenId: viewer.tokenId, reason } }] }
}
