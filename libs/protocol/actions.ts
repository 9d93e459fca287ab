import type { Approval, Delivery, Edit, Standing } from './approvals.js'
import type { Checkpoint, CheckpointRequest, Upload } from './checkpoints.js'
import type { Json } from './json.js'
import type { Handover } from './runs.js'

export const openStatuses = ['pending_approval', 'approved', 'capability_issued'] as const
export const closedStatuses = ['denied', 'expired', 'cancelled', 'executing', 'succeeded', 'failed', 'unknown'] as const
export const actionStatuses = [...openStatuses, ...closedStatuses] as const

/** An action in one of these can never be started again. */
export type ClosedStatus = (typeof closedStatuses)[number]
export type ActionStatus = (typeof actionStatuses)[number]
export type Effect = 'allow' | 'ask' | 'deny'
export type Outcome = 'succeeded' | 'failed'

export function isOpenStatus(status: ActionStatus): boolean {
  return (openStatuses as readonly string[]).includes(status)
}

/** What the sub-agents that a request came through make of it. The gate takes it only where it is stricter. */
export interface Delegation {
  chain: string[]
  effect: Effect
  /** The one whose verdict this is. */
  by: string
}

/** What observe mode keeps of an input: by path, a field's type, or a number rounded outwards to two digits. */
export type Shape = Record<string, string | number>

export interface ActionRequest<Tool extends string = string, Input = unknown> {
  tool: Tool
  input: Input
  /** The person that the agent acts for. */
  user: string
  tenant?: string
  resource?: string
  /** The connection whose token the tool needs, and that token's scopes. */
  connection?: string
  scopes?: string[]
  /** Set by `delegate`. */
  delegation?: Delegation
  /** Set by a runner. */
  run?: Handover
  /** Shortens the action's life; it cannot exceed `actionTtlMs`. */
  expiresInMs?: number
  /** The same key and request give the same action. */
  idempotencyKey?: string
  /** Cancels the agent's earlier open action with this key, in the same tenant. */
  supersedeKey?: string
  /** The caller's own data: stored encrypted, and handed back to it. */
  context?: unknown
  /** Saved before anyone is asked, and restored for whichever process continues the action. */
  checkpoint?: CheckpointRequest
  /** What the SDK sends in place of `checkpoint`, once it has uploaded that. */
  upload?: Upload
  /** How long `run` waits for a decision before it throws. */
  waitMs?: number
}

export interface PolicyDecision {
  effect: Effect
  /** The matching rule's position, from 1. Absent when the fallback applied. */
  rule?: number
  reason?: string
  /** Set on a denial that no rule asked for. */
  code?: 'policy_failed' | 'authorizer_denied' | 'authorizer_failed'
  policyVersion: string
}

/** Who closed an action, and why. */
export interface Ending {
  by?: string
  code?: string
  reason?: string
  /** The identical action whose recent denial also answered this one. */
  repeats?: string
  /** The newer action that cancelled this one. */
  supersededBy?: string
}

export interface Action extends Ending {
  actionId: string
  status: ActionStatus
  agent: string
  /** `agent` and then its sub-agents, if the request came through any. */
  chain?: string[]
  tool: string
  /** The gate runs the tool itself. */
  hosted?: true
  /** The run that it is part of. */
  runId?: string
  connection?: string
  scopes?: string[]
  /** In observe mode, what policy would have done. */
  observed?: { effect: Effect; rule?: number; shape: Shape }
  user: string
  tenant?: string
  resource?: string
  /** The hex SHA-256 of the RFC 8785 form of the input that runs. */
  inputHash: string
  /** The hash of the input as supplied, when the tool's schema changed it. */
  suppliedHash?: string
  recorded?: Record<string, Json>
  checkpoint?: Checkpoint
  createdAt: string
  updatedAt: string
  expiresAt: string
  policy: PolicyDecision
  approvalId?: string
  approval?: Approval
  /** How waking the agent went. */
  callback?: Delivery
  /** What approvers changed in the input. */
  edits?: Edit[]
  /** The standing approval that was given along with this action's. */
  standing?: Standing
  /** What the tool reported, such as a payment's id. */
  reference?: string
  /** From the review copy, until the action ends. */
  summary?: string
  /** From the review copy, until the action ends. Lists leave it out. */
  input?: Json
  /** Only the action's own agent gets this. Lists leave it out. */
  context?: Json
}

export type Prepared =
  | { status: 'ready'; actionId: string; capability: string; capabilityExpiresAt: string; action: Action }
  | Pending
  | ({ status: ClosedStatus; actionId: string; reference?: string; context?: Json; hosted?: true } & Ending)

export interface Pending {
  status: 'pending_approval'
  actionId: string
  approvalId: string
  expiresAt: string
  reason?: string
}

/** What planning gives a caller that named an attempt, when policy allows the action and nothing is left to check. */
export interface Started {
  status: 'executing'
  actionId: string
  execution: Execution
}

/** The gate's "go": run the tool now, with this input, and report the outcome. */
export interface Execution<Input = Json> {
  actionId: string
  attemptId: string
  tool: string
  user: string
  tenant?: string
  resource?: string
  input: Input
  /** A fresh credential from the action's connection. */
  token?: string
  context?: Json
  /** Set when `input` is not what the agent asked for, because an approver changed it. */
  edits?: Edit[]
}

export interface ActionFilter {
  status?: ActionStatus
  agent?: string
  tool?: string
  user?: string
  tenant?: string
  resource?: string
  /** The hash of the input as its agent supplied it, before any schema or edit. */
  inputHash?: string
  /** An ISO 8601 time; only actions planned at or after it. */
  since?: string
  /** Only the actions that carry a standing approval which can still be used. */
  standing?: boolean
  cursor?: string
  limit?: number
}

export interface Page<Item> {
  items: Item[]
  nextCursor: string | null
}

export interface DeadLetter {
  agent: string
  at: string
  code: string
  message: string
  /** The event as it arrived. */
  event: string
}

/** The body of a callback. */
export interface WakeUp {
  type: `action.${ActionStatus}`
  timestamp: string
  data: Pick<
    Action,
    'actionId' | 'status' | 'tool' | 'user' | 'tenant' | 'resource' | 'hosted' | 'by' | 'code' | 'reason'
  >
}
