import { errorFrom, isOpenStatus, whyNotReady, type Action, type Json, type Prepared } from '#protocol'
import type { Session } from './session.js'

/** Waits for the gate to run a hosted tool, and gives its result. It throws if the action ends in any other way. */
export async function hostedResult(session: Session, actionId: string, timeoutMs = Infinity): Promise<Json> {
  const hasEnded = ({ status }: Action): boolean => !isOpenStatus(status) && status !== 'executing'
  const action = await session.waitFor('result', actionId, hasEnded, timeoutMs)
  const { status, result, reason } = action
  const details = { actionId, actionStatus: status, reason }
  if (result !== undefined) return result
  if (status === 'succeeded') {
    const message = `Action ${actionId} succeeded, but the gate has no result: it was too large, not JSON, or is past keeping`
    throw errorFrom({ code: 'action_ended', message, ...details })
  }
  if (status === 'failed')
    throw errorFrom({ code: 'tool_failed', message: `Action ${actionId} failed: ${reason}`, ...details })
  throw whyNotReady(action as Exclude<Prepared, { status: 'ready' }>)
}
