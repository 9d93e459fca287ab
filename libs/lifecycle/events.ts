import type { Decision, Outcome, PolicyDecision, Standing } from '#protocol'
import type { Reservation } from './budgets.js'
import type { DoubtEventData } from './doubt.js'
import type { RunEventData } from './runs.js'
import type { CopyRef, Delivery, Plan, Sealed, Terms } from './state.js'

export interface Ballot {
  decision: Decision
  approver: string
  via: string
  relay?: string
  tokenId?: string
  reason?: Sealed
  callId: string
  /** For someone who is not listed: keyed hashes of their address and ids, which show two of their names to be one person. */
  marks?: string[]
  /** The action whose standing approval cast this vote. */
  standing?: string
}

export interface Change extends Pick<Plan, 'inputHash' | 'recorded' | 'copy'> {
  previousHash: string
  changed: Sealed
}

export interface DeliveryStep extends Pick<Delivery, 'via' | 'dueAt' | 'code' | 'memo' | 'follows' | 'shown'> {
  delivery: number
}

/** A person or agent, by the name on their credential, with what they said. */
export interface Statement {
  by: string
  tokenId?: string
  reason?: Sealed
}

/** The `data` of each type of receipt. This is a stored format: add to it, never change it. */
export interface EventData extends RunEventData, DoubtEventData {
  'action.planned': Plan & { expiresAt: string }
  'policy.decision': PolicyDecision
  'approval.requested': Terms & { approvalId: string }
  'approval.escalated': { approvalId: string; approvers: string[] }
  /** The same request was denied a moment ago, so nobody is asked again. The reason is sealed for that action. */
  'approval.repeated': { repeats: string; by: string; reason?: Sealed }
  'action.edited': Pick<Ballot, 'via' | 'relay' | 'tokenId' | 'callId'> & Change & { by: string }
  'delivery.progressed': DeliveryStep
  'delivery.sent': DeliveryStep
  'delivery.failed': DeliveryStep
  'standing.granted': Omit<Standing, 'uses' | 'revokedBy'>
  /** `by` is the action that it let through. */
  'standing.used': { by: string }
  'standing.revoked': Omit<Statement, 'reason'>
  /** A vote that leaves the approval short of its quorum. */
  'approval.voted': Ballot & { approvalId: string }
  'approval.resolved': Ballot & { approvalId: string }
  'capability.issued': { generation: number; callId: string; expiresAt: string }
  'capability.expired': { generation: number }
  'capability.consumed': {
    generation: number
    attempt: string
    inputHash: string
    checkpointDigest?: string
    deadline: string
    tokenId?: string
  }
  'credential.issued': { connection: string }
  'budget.reserved': { charges: Reservation[] }
  'budget.released': { charges: Reservation[] }
  'authorization.checked': { allowed: true }
  /** One attempt was refused. The action and its capability stay good. */
  'execution.denied': {
    effect: 'deny'
    code: 'input_changed' | 'checkpoint_damaged' | 'policy_failed'
    attempt: string
    presentedHash?: string
  }
  'execution.started': { deadline: string }
  /** It ends without anyone having been told to go. */
  'execution.aborted': { code: string; cause?: Sealed }
  'execution.succeeded': { reference?: Sealed; result?: CopyRef }
  'execution.failed': { reference?: Sealed; cause?: Sealed }
  'execution.unknown': { cause?: Sealed }
  'execution.settled': Statement & { status: Outcome }
  /** A current rule, the authorizer or a revocation stopped the action at the moment of use. */
  'action.denied': Omit<PolicyDecision, 'effect' | 'code'> & { code?: PolicyDecision['code'] | 'standing_revoked' }
  'action.cancelled': Statement
  /** `by` is the newer action. */
  'action.superseded': { by: string }
  'action.expired': Record<string, never>
}

export type Event = { [Type in keyof EventData]: { type: Type; data: EventData[Type] } }[keyof EventData]

/** An event as the log holds it. */
export type Recorded = Event & { actionId: string; at: string }
