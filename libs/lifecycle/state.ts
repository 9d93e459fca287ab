import { openStatuses, type ActionStatus, type Ending, type PolicyDecision, type Vote } from '#protocol'

/** Text that only the gate's data key opens. The lifecycle passes it along and never reads it. */
export type Sealed = string

/** Where a review copy is: the batch's sequence number, and the line in it. */
export type CopyRef = [batch: number, line: number]

/** What is fixed when an action is planned. */
export interface Plan {
  agent: string
  tokenId?: string
  /** Set when the agent published an event, and so expects to be told what becomes of the action. */
  byEvent?: true
  tool: string
  user: string
  tenant?: string
  resource?: string
  inputHash: string
  suppliedHash?: string
  /** A hash of the whole request, which an idempotency key is bound to. */
  requestHash: string
  recorded?: Record<string, unknown>
  copy?: CopyRef
  context?: Sealed
}

/** The approval's terms, pinned when it is requested. */
export interface Terms {
  approvers?: string[]
  quorum: number
  /** Whether there is a channel to tell people through. */
  deliver?: true
}

export interface CastVote extends Vote {
  callId: string
}

export interface ApprovalState extends Terms {
  approvalId: string
  votes: CastVote[]
  delivery?: { dueAt?: string; failures: number; code?: string }
}

export interface ExecutionState {
  /** A hash of the attempt id: the id itself is what entitles a process to report. */
  attempt: string
  started: boolean
  deadline: string
}

/** One action, as its receipts leave it. Times are ISO 8601 in UTC, so they compare as strings. */
export interface ActionState {
  actionId: string
  plan: Plan
  status: ActionStatus
  createdAt: string
  updatedAt: string
  expiresAt: string
  /** How many receipts the action has. */
  receipts: number
  policy: PolicyDecision
  approval?: ApprovalState
  /** The call that asked for each capability. A capability's generation is its position here, from 1. */
  grants: string[]
  capabilityExpiresAt?: string
  /** The last attempt that was refused with a receipt, so that its retries add no more. */
  refusedAttempt?: string
  execution?: ExecutionState
  ending?: Ending & { sealedReason?: Sealed }
  reference?: Sealed
}

export function isOpen({ status }: ActionState): boolean {
  return (openStatuses as readonly string[]).includes(status)
}

/** The review copy may be read only while this holds, and is swept once it does not. */
export function needsCopy(action: ActionState): boolean {
  return action.plan.copy !== undefined && (isOpen(action) || action.status === 'executing')
}

export function later(time: string, ms: number): string {
  return new Date(Date.parse(time) + ms).toISOString()
}
