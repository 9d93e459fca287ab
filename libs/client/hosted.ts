import {
  errorFrom,
  HoldpointError,
  isOpenStatus,
  whyNotReady,
  type Action,
  type ActionRequest,
  type Json,
  type Prepared,
} from '#protocol'
import type { Session } from './session.js'

const hasEnded = ({ status }: Action): boolean => !isOpenStatus(status) && status !== 'executing'

function notHosted(actionId: string, tool: string): HoldpointError {
  return new HoldpointError('usage', `${tool} is not a hosted tool, so it needs a function to run it`, { actionId })
}

/** Waits for the gate to run a hosted tool, and gives its result. It throws if the action ends in any other way. */
export async function hostedResult(session: Session, actionId: string, timeoutMs = Infinity): Promise<Json> {
  const action = await session.waitFor('result', actionId, hasEnded, timeoutMs)
  const { status, result, reason } = action
  if (result !== undefined) return result
  if (!action.hosted) throw notHosted(actionId, action.tool)
  const failure = (code: HoldpointError['code'], what: string): HoldpointError =>
    errorFrom({ code, message: `Action ${actionId} ${what}`, actionId, actionStatus: status, reason })
  const because = reason ? `: ${reason}` : ''
  if (status === 'succeeded')
    throw failure('action_ended', 'succeeded, but its result was too large, was not JSON, or is past keeping')
  if (status === 'failed') throw failure('tool_failed', `failed${because}`)
  if (status === 'unknown')
    throw failure('action_ended', `was started, and may or may not have had its effect${because}`)
  // A caller that took this for an ending might plan the same work again.
  if (!hasEnded(action) && status !== 'pending_approval')
    throw failure('action_pending', 'has not finished yet. The gate goes on with it; wait for its result again.')
  throw whyNotReady(action as Exclude<Prepared, { status: 'ready' }>)
}

/** Sees a request through that has just been planned. It never consumes a capability. */
export async function runHosted(session: Session, prepared: Prepared, request: ActionRequest): Promise<Json> {
  const { actionId, status } = prepared
  if (status === 'ready') {
    // Without a key nobody can come back to it, and it would hold its budget until it expired.
    if (request.idempotencyKey === undefined) await session.call('cancel', { actionId })
    throw notHosted(actionId, request.tool)
  }
  if (status === 'pending_approval' && request.waitMs) {
    const action = await session.waitFor('get', actionId, (now) => now.status !== status, request.waitMs)
    if (!action.hosted) throw notHosted(actionId, request.tool)
    return hostedResult(session, actionId, action.status === status ? 0 : Infinity)
  }
  if (status === 'pending_approval' || !prepared.hosted) throw whyNotReady(prepared)
  return hostedResult(session, actionId)
}
