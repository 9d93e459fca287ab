import { grant, isRunnable, MAX_RECEIPTS, refuseCapability } from './capability.js'
import type { CommandOf, Refusal, Ruling } from './commands.js'
import type { World } from './draft.js'
import type { Event, EventData } from './events.js'
import { later, type ActionState } from './state.js'

const NOT_READY: Refusal = { code: 'not_ready' }

/** Consumes the capability. Of all the attempts that ever get here, one passes; only that one passes again. */
export function use(world: World, action: ActionState, command: CommandOf<'use'>, now: string): Ruling {
  const { attempt, presentedHash, checkpointDigest, clearance } = command
  if (action.plan.hosted && !command.isHost && action.status !== 'pending_approval') {
    return {
      refusal: {
        code: 'hosted',
        actionId: action.actionId,
        message: 'The gate runs this tool itself. Fetch its result.',
      },
    }
  }
  if (Boolean(action.plan.run) !== Boolean(command.asRunner)) {
    return { refusal: { code: 'forbidden', message: 'A runner executes the actions of runs, and nothing else does' } }
  }
  const isRetry = action.status === 'executing' && action.execution!.attempt === attempt
  const obstacle = isRetry ? undefined : whyUnusable(action, command)
  if (obstacle) return obstacle

  const { inputHash, suppliedHash } = action.plan
  const matches = presentedHash === undefined || presentedHash === inputHash || presentedHash === suppliedHash
  if (!matches || (clearance && clearance.inputHash !== inputHash)) {
    return denyAttempt(action, { effect: 'deny', code: 'input_changed', attempt, presentedHash })
  }
  if (checkpointDigest !== action.plan.checkpoint?.digest) {
    if (checkpointDigest) return denyAttempt(action, { effect: 'deny', code: 'checkpoint_damaged', attempt })
    const message = 'The action has a checkpoint. Restore it, and give its digest as checkpointDigest.'
    return { refusal: { code: 'checkpoint_required', message, actionId: action.actionId } }
  }
  if (isRetry) return {}
  if (!clearance) return { needsClearance: true }

  const { effect, ...policy } = clearance.policy
  if (policy.code === 'policy_failed') return denyAttempt(action, { effect: 'deny', code: policy.code, attempt })
  // Only a rule stops what was already permitted. The fallback means that no rule speaks of this action any more.
  if (effect === 'deny' && policy.rule !== undefined) {
    return { events: [{ type: 'action.denied', data: policy }], refusal: NOT_READY }
  }

  const grantor = action.approval?.votes[0]?.standing
  const revokedBy = grantor && world.action(grantor)!.standing!.revokedBy
  if (revokedBy) {
    const reason = `${revokedBy} revoked the standing approval`
    const data = { code: 'standing_revoked', reason, policyVersion: policy.policyVersion } as const
    return { events: [{ type: 'action.denied', data }], refusal: NOT_READY }
  }

  const granted = grant(action, command.grant, now)
  const deadline = later(now, clearance.executionTtlMs)
  const consumed = {
    generation: granted.generation!,
    attempt,
    inputHash,
    checkpointDigest,
    deadline,
    tokenId: command.viewer.tokenId,
  }
  const events: Event[] = [...(granted.events ?? []), { type: 'capability.consumed', data: consumed }]
  if (!clearance.checksFollow) events.push({ type: 'execution.started', data: { deadline } })
  return { events }
}

function whyUnusable(action: ActionState, { generation, attempt }: CommandOf<'use'>): Ruling | undefined {
  const wasStoppedAtUse = action.status === 'denied' || action.execution?.attempt === attempt
  if (generation === undefined || wasStoppedAtUse) return isRunnable(action) ? undefined : { refusal: NOT_READY }
  if (action.execution) return refuseCapability('has already been used')
  if (!isRunnable(action)) return refuseCapability(`is void: the action is ${action.status}`)
  if (generation !== (action.plan.epoch ?? 0) + action.grants.length)
    return refuseCapability('has been superseded by a newer one')
  return action.status === 'approved' ? refuseCapability('has expired; resume the action for a new one') : undefined
}

const attemptDenials = {
  input_changed: 'The input differs from the one that was reviewed',
  checkpoint_damaged: 'The checkpoint differs from the one that is on record',
  policy_failed: 'A rule failed while the action was checked again, so it did not run. It can be tried again.',
}

function denyAttempt(action: ActionState, data: EventData['execution.denied']): Ruling {
  const editor = data.code === 'input_changed' ? action.edits?.at(-1)?.by : undefined
  const edited =
    editor && `${editor} edited the input, so only the edited one runs. Continue the action without an input.`
  const refusal = {
    code: data.code,
    message: edited ?? attemptDenials[data.code],
    actionId: action.actionId,
    by: editor,
  }
  const isOnRecord = action.refusedAttempt === data.attempt || action.receipts >= MAX_RECEIPTS
  return isOnRecord ? { refusal } : { refusal, events: [{ type: 'execution.denied', data }] }
}

export function start(action: ActionState, command: CommandOf<'start'>, now: string): Ruling {
  const { attempt, refusal, cause, isAuthorized, policyVersion, executionTtlMs } = command
  if (action.status !== 'executing' || action.execution!.attempt !== attempt) return { refusal: NOT_READY }
  if (action.execution!.started) return {}
  if (refusal === 'authorizer_failed' || refusal === 'credential_failed') {
    return { events: [{ type: 'execution.aborted', data: { code: refusal, cause } }], refusal: NOT_READY }
  }
  if (refusal === 'authorizer_denied') {
    const data = { code: refusal, reason: 'The authorizer no longer permits this', policyVersion }
    return { events: [{ type: 'action.denied', data }], refusal: NOT_READY }
  }
  const { connection } = action.plan
  const events: Event[] = isAuthorized ? [{ type: 'authorization.checked', data: { allowed: true } }] : []
  if (connection !== undefined) events.push({ type: 'credential.issued', data: { connection } })
  return { events: [...events, { type: 'execution.started', data: { deadline: later(now, executionTtlMs) } }] }
}
