import { invalidCapability, noSuchAction } from '#protocol'
import { maySee } from './access.js'
import { edit, vote } from './approval.js'
import { resume } from './capability.js'
import type { Command, CommandOf, Refusal, Ruling, Transition } from './commands.js'
import { lapse } from './deadlines.js'
import { recordDelivery } from './deliveries.js'
import { doubt } from './doubt.js'
import { Draft, type World } from './draft.js'
import { start, use } from './execution.js'
import { abort, report, settle } from './outcomes.js'
import { answerPlan, isOverBudget, plan } from './planning.js'
import { handOver, progress, stop } from './runs.js'
import { revoke } from './standing.js'
import { isOpen, type ActionState } from './state.js'

/**
 * Every rule of the lifecycle is reached from here. Deadlines are applied first, so that no command acts on an action
 * whose time has run out, however late the ledger's own timer is.
 */
export function decide(world: World, command: Command, now: string): Transition {
  const { actionId } = command
  const draft = new Draft(world)
  if (command.type === 'doubt') return doubt(draft, command, now)
  let action = draft.action(actionId)
  if (!action && command.type === 'plan') {
    if (command.unfit) return { draft, refusal: command.unfit }
    if (command.isInDoubt || isOverBudget(draft, command, now)) return { draft, needsClearance: true }
    const refusal = handOver(draft, command, now)
    if (refusal) return { draft, refusal }
    action = plan(draft, command, now)
  }
  // Someone else's action looks exactly like one that does not exist.
  if (!action || ('viewer' in command && !maySee(command.viewer, action))) return { draft, refusal: absent(command) }

  const lapsed = lapse(action, now)
  if (lapsed) action = draft.record(actionId, now, lapsed)
  const { events = [], next, refusal, generation, needsClearance } = rule(draft, action, command, now)
  for (const event of events) action = draft.record(actionId, now, event)
  for (const event of next?.(action) ?? []) action = draft.record(actionId, now, event)
  return { draft, refusal, generation, needsClearance, action }
}

function absent(command: Command): Refusal {
  const isCapability = command.type === 'use' && command.generation !== undefined
  return (isCapability ? invalidCapability() : noSuchAction(command.actionId)).toJSON()
}

function rule(world: World, action: ActionState, command: Command, now: string): Ruling {
  switch (command.type) {
    case 'plan':
      return answerPlan(world, action, command, now)
    case 'vote':
      return vote(action, command, now)
    case 'edit':
      return edit(action, command)
    case 'revoke':
      return revoke(action, command)
    case 'cancel':
      return cancel(action, command)
    case 'resume':
      return action.plan.hosted || action.plan.run ? {} : resume(action, command.grant, now)
    case 'use':
      return use(world, action, command, now)
    case 'start':
      return start(action, command, now)
    case 'report':
      return report(action, command)
    case 'abort':
      return abort(action, command)
    case 'settle':
      return settle(action, command)
    case 'delivery':
      return recordDelivery(action, command, now)
    case 'progress':
      return progress(action, command, now)
    case 'stop':
      return stop(action, command)
    case 'doubt':
    case 'read':
    case 'tick':
      return {}
  }
}

function cancel(action: ActionState, { viewer, reason }: CommandOf<'cancel'>): Ruling {
  if (!isOpen(action)) return {}
  return { events: [{ type: 'action.cancelled', data: { by: viewer.name, tokenId: viewer.tokenId, reason } }] }
}
