import type { ActionState } from '#lifecycle'

/** The ledger says that a job is due. The answer is whether the service got to it. */
export interface JobCall {
  actionId: string
  index: number
}

/** The broker has an approver's edit judged. The answer is a `Revision`, or `null` if nothing changed. */
export interface ReviseCall {
  action: ActionState
  input: unknown
}
