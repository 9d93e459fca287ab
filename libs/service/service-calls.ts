import type { ActionState, Viewer } from '#lifecycle'

/** The ledger says that a job is due. The answer is whether the service got to it. */
export interface JobCall {
  actionId: string
  agent: string
  tool: string
  /** Which delivery. Without it, the job is to run the hosted tool. */
  index?: number
  /** When it fell due. Only the ledger's clock says whether that time has come. */
  dueAt: string
}

/** The broker has an approver's edit judged. The answer is a `Revision`, or `null` if nothing changed. */
export interface ReviseCall {
  action: ActionState
  input: unknown
}

/** A worker asks the ledger for actions to continue. The answer is their ids. */
export interface WorkCall {
  type: 'work'
  viewer: Viewer
  tools: string[]
  max: number
  waitMs: number
}
