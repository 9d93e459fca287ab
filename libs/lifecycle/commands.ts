import type { Outcome, PolicyDecision, WireError } from '#protocol'
import type { Person, Viewer } from './access.js'
import type { Ballot, Event } from './events.js'
import type { ActionState, Plan, Sealed, Terms } from './state.js'

/** Asks for a capability on behalf of one call. */
export interface Grant {
  callId: string
  ttlMs: number
}

export interface CommandData {
  plan: { plan: Plan; ttlMs: number; policy: PolicyDecision; terms?: Terms; grant: Grant }
  vote: { voter: Person; ballot: Ballot; approvalId?: string; tenant?: string }
  cancel: { viewer: Viewer; reason?: Sealed }
  resume: { viewer: Viewer; grant: Grant }
  use: {
    viewer: Viewer
    attempt: string
    /** The generation of the capability that was presented. Without one, `grant` issues it if need be. */
    generation?: number
    grant: Grant
    presentedHash?: string
    /** What today's rules say about this input. Without it, the command only finds out whether to ask them. */
    clearance?: { inputHash: string; policy: PolicyDecision; executionTtlMs: number; authorizerFollows: boolean }
  }
  /** The authorizer's answer, between `capability.consumed` and `execution.started`. */
  start: {
    attempt: string
    refusal?: 'authorizer_denied' | 'authorizer_failed'
    policyVersion: string
    executionTtlMs: number
  }
  report: { viewer: Viewer; attempt: string; status: Outcome; reference?: Sealed }
  settle: { viewer: Viewer; status: Outcome; reason?: Sealed }
  read: { viewer: Viewer }
  /** How an attempt to tell people went. `failures` is how many had failed before it. */
  delivered: { approvalId: string; failures: number; code?: string }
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
  refusal?: Refusal
  /** The generation of the capability to hand out. */
  generation?: number
  /** `use` passed every check that needs no input, and now needs its clearance. */
  needsClearance?: true
}

export interface Transition extends Ruling {
  events: Event[]
  /** The action after the events. */
  action?: ActionState
}
