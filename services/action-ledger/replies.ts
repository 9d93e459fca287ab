import type { LedgerKey } from '#keys'
import { pendingOf, type ActionState, type CommandOf } from '#lifecycle'
import { errorFrom } from '#protocol'
import type { BriefReply, LedgerCall, LedgerReply, PlanReply, UseReply } from '#service'
import type { Decided } from './writing/writer.js'

/** An action's whole state is most of what a trip costs, so the commonest commands are told only what they need. */
export function replyOf(
  key: LedgerKey,
  command: LedgerCall,
  { transition, commits }: Decided,
): Partial<LedgerReply> | PlanReply | UseReply | BriefReply {
  const { action, refusal, generation, needsClearance } = transition
  if (refusal && refusal.code !== 'not_ready') throw errorFrom(refusal)
  if (refusal) return { action, notReady: true }
  if (!action) return command.type === 'plan' && command.isInDoubt ? { isInDoubt: true } : { needsClearance }
  const started = action.execution?.started
  if (command.brief) return { started }
  if (command.type === 'use') {
    const { actionId, status, plan, edits } = action
    return { action: { actionId, status, plan, edits }, needsClearance, started }
  }
  if (command.type === 'plan' && action.status === 'pending_approval') return { pending: pendingOf(action) }
  if (command.type === 'plan' && mayGo(action, command)) return { started: true }
  return {
    action,
    commits: command.type === 'read' ? commits : undefined,
    capability:
      generation === undefined ? undefined : key.capability(action.actionId, (action.plan.epoch ?? 0) + generation),
    needsClearance,
  }
}

/** Also for a retry: the attempt hears "go" again, on the input that it supplied, which is the one on record. */
function mayGo({ status, execution, plan }: ActionState, command: CommandOf<'plan'>): boolean {
  const isTheirs = status === 'executing' && execution!.started && execution!.attempt === command.runningAs
  return isTheirs && plan.inputHash === command.plan.inputHash && plan.connection === undefined
}
