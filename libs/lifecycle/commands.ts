import type { Outcome, PolicyDecision, Progress, StandingRequest, WireError } from '#protocol'
import type { Person, Viewer } from './access.js'
import type { Charge } from './budgets.js'
import type { Draft } from './draft.js'
import type { Ballot, Change, DeliveryStep, Event } from './events.js'
import type { ActionState, CopyRef, Plan, Sealed, Terms } from './state.js'

/** Asks for a capability on behalf of one call. */
export interface Grant {
  callId: string
  ttlMs: number
}

export interface Voting {
  voter: Person
  ballot: Ballot
  /** The approval that the person saw. */
  approvalId?: string
  /** The tenant that the credential is bound to. */
  tenant?: string
}

/** An edited input, after its schema and policy. Policy has not denied it. */
export interface Revision extends Change {
  policy: PolicyDecision
  terms?: Terms
}

export interface DeliveryReport extends Omit<DeliveryStep, 'delivery' | 'via' | 'dueAt'> {
  outcome: 'progressed' | 'sent' | 'failed'
  /** When the channel wants its next turn. A failure that names no time is retried with back-off, unless it is final. */
  againMs?: number
  isFinal?: true
}

export interface CommandData {
  plan: {
    plan: Plan
    ttlMs: number
    policy: PolicyDecision
    /** Set exactly when policy asks. */
    terms?: Terms
    grant: Grant
    /** How long a denial also answers identical requests. */
    cooldownMs?: number
    /** The input's values of the fields that a standing approval may put a ceiling on. They are not recorded. */
    amounts?: Record<string, number | undefined>
    /** If one does not fit its budget, nothing is recorded, and the command needs clearance. */
    charges?: Charge[]
    /** For a run's approval step, the attempt that is executing the segment before it. */
    attempt?: string
    /** The attempt with which its caller is about to run the tool. */
    runningAs?: string
    /** Set when policy allows that attempt, and leaves no check to make at use. */
    executionTtlMs?: number
    /** Why it cannot be a new action. A repeat still finds its own, which may have ended and let its checkpoint go. */
    unfit?: WireError
    /** Its id comes from an idempotency key. */
    isKeyed?: boolean
    /** The key may be one that a loss took. If it is new, nothing is recorded, and the command needs clearance. */
    isInDoubt?: boolean
  }
  vote: Voting & { standing?: StandingRequest }
  /** Without a revision, the command only finds out whether this person may edit. */
  edit: Voting & { revision?: Revision }
  revoke: { viewer: Viewer }
  cancel: { viewer: Viewer; reason?: Sealed }
  resume: { viewer: Viewer; grant: Grant }
  use: {
    viewer: Viewer
    attempt: string
    /** The generation of the capability that was presented. Without one, `grant` issues it if need be. */
    generation?: number
    grant: Grant
    presentedHash?: string
    checkpointDigest?: string
    /** The executor is about to run the tool itself. */
    isHost?: true
    asRunner?: true
    /** What today's rules say about this input. Without it, the command only finds out whether to ask them. */
    clearance?: { inputHash: string; policy: PolicyDecision; executionTtlMs: number; checksFollow: boolean }
  }
  /** The authorizer's answer and the credential's fate, between `capability.consumed` and `execution.started`. */
  start: {
    attempt: string
    refusal?: 'authorizer_denied' | 'authorizer_failed' | 'credential_failed'
    cause?: Sealed
    /** There is an authorizer, and it was asked. */
    isAuthorized: boolean
    policyVersion: string
    executionTtlMs: number
  }
  report: {
    viewer: Viewer
    attempt: string
    status: Outcome | 'unknown'
    reference?: Sealed
    result?: CopyRef
    cause?: Sealed
  }
  /** Ends a hosted action that the executor cannot start. */
  abort: { code: string; cause: Sealed }
  settle: { viewer: Viewer; status: Outcome; reason?: Sealed }
  progress: Omit<Progress, 'output'> & { viewer: Viewer; attempt: string; ttlMs: number }
  /** Cancels a run's action, even one that is executing. */
  stop: { viewer: Viewer; reason?: Sealed }
  read: { viewer: Viewer }
  /** One step of a delivery. `steps` is how many the broker saw on record before it. */
  delivery: { index: number; steps: number; report: DeliveryReport }
  /** The log has lost its end, and the action may have run since. */
  doubt: { epoch: number }
  /** Only lets the time pass. */
  tick: object
}

export type CommandOf<Type extends keyof CommandData> = CommandData[Type] & { type: Type; actionId: string }
export type Command = { [Type in keyof CommandData]: CommandOf<Type> }[keyof CommandData]

/** `not_ready` has no message of its own: the action's state says why it cannot run. */
export type Refusal = WireError | { code: 'not_ready' }

/** What one rule concludes. A refusal may still leave a receipt. */
export interface Ruling {
  events?: Event[]
  /** Further events, which depend on the state after the first. */
  next?: (action: ActionState) => Event[]
  refusal?: Refusal
  /** The generation of the capability to hand out. */
  generation?: number
  /** The command passed every check that needs no input. Its sender should now ask policy, and send it again. */
  needsClearance?: true
}

export interface Transition extends Omit<Ruling, 'events' | 'next'> {
  /** The receipts, and every state that they change. */
  draft: Draft
  /** The command's own action, afterwards. */
  action?: ActionState
}
