import {
  isOpenStatus,
  type Checkpoint,
  type Effect,
  type ActionStatus,
  type DeliveryKind,
  type DeliveryStatus,
  type Ending,
  type PolicyDecision,
  type Standing,
  type Vote,
} from '#protocol'
import type { Reservation } from './budgets.js'
import type { RunLink, SegmentState } from './runs.js'

/** Text that only the gate's data key opens. The lifecycle passes it along and never reads it. */
export type Sealed = string

/** Where a review copy is: the batch's sequence number, and the place in it. */
export type CopyRef = [batch: number, place: number]

/** `key` says where its archive is. */
export interface StoredCheckpoint extends Checkpoint {
  key: string
}

/** What is fixed when an action is planned. */
export interface Plan {
  agent: string
  tokenId?: string
  /** Set when the agent published an event, and so expects to be told what becomes of the action. */
  byEvent?: true
  /** The sub-agents that it came through, and the one whose own policy asked for an approval. */
  delegates?: string[]
  askedBy?: string
  /** The executor runs the tool. */
  hosted?: true
  run?: RunLink
  /** The agent's callback is to hear what becomes of it. */
  wakes?: true
  connection?: string
  scopes?: Sealed
  /** In observe mode, what policy would have done. */
  observation?: { effect: Effect; rule?: number; shape: Sealed }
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
  checkpoint?: StoredCheckpoint
  context?: Sealed
  /** Shared by identical requests, so that a denial of one holds for the next. */
  repeatKey?: string
  /** Shared by requests of which only the newest should run. */
  supersedeKey?: string
  /** Set where the id may have had an earlier life. It is added to the numbers of approvals and capabilities, so that none of that life's fits. */
  epoch?: number
  /** It may have run in a part of the log that was lost. */
  inDoubt?: true
}

/** Someone, or somewhere, to tell. A route has a person or an address, or neither for a channel that needs none. */
export interface Route {
  via: string
  person?: string
  address?: string
  afterMs?: number
  escalation?: true
}

/** The approval's terms, pinned when it is requested. */
export interface Terms {
  approvers?: string[]
  quorum: number
  notify?: Route[]
  remindAfterMs?: number
  /** Who may also decide, once it has waited this long. */
  escalate?: { afterMs: number; approvers: string[] }
  /** The most that a standing approval may grant. `key` is shared by the requests that one would cover. */
  standing?: { key: string; maxMs: number; maxUses: number; upTo: string[] }
}

export interface CastVote extends Vote {
  marks?: string[]
  callId: string
}

export interface ApprovalState extends Omit<Terms, 'notify'> {
  approvalId: string
  votes: CastVote[]
  escalatesAt?: string
}

/** Telling one recipient, through one channel. */
export interface Delivery extends Pick<Route, 'via' | 'person' | 'address'> {
  approvalId: string
  kind: DeliveryKind
  /** For a reminder, the index of the request. */
  of?: number
  status: DeliveryStatus
  /** How many steps are on record. */
  steps: number
  /** Failures since it last went well. */
  failures: number
  code?: string
  sentAt?: string
  dueAt?: string
  /** Whatever the channel must remember, such as where its card is. */
  memo?: Sealed
  /** The channel keeps a card up to date, and `shown` is what it last showed. */
  follows?: true
  shown?: string
}

export interface EditState {
  by: string
  at: string
  callId: string
  previousHash: string
  inputHash: string
  /** The paths that changed, as JSON. */
  changed: Sealed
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
  deliveries: Delivery[]
  edits?: EditState[]
  /** After an edit, the hash of the input as the agent supplied it. */
  askedHash?: string
  /** The standing approval that was given along with this action's. */
  standing?: Standing
  capabilityExpiresAt?: string
  /** The last attempt that was refused with a receipt, so that its retries add no more. */
  refusedAttempt?: string
  execution?: ExecutionState
  segment?: SegmentState
  ending?: Ending & { sealedReason?: Sealed }
  reference?: Sealed
  /** Where a hosted tool's result is. */
  result?: CopyRef
  /** What it holds of budgets. */
  reserved?: Reservation[]
}

export function isOpen({ status }: Usable): boolean {
  return isOpenStatus(status)
}

/** The review copy may be read only while this holds, and is swept once it does not. */
export function needsCopy(action: Usable): boolean {
  return action.plan.copy !== undefined && (isOpen(action) || action.status === 'executing')
}

/** The same, for the checkpoint. */
export function needsCheckpoint(action: ActionState): boolean {
  return action.plan.checkpoint !== undefined && (isOpen(action) || action.status === 'executing')
}

export function isSamePerson(a: string, b: string): boolean {
  return a.trim().toLowerCase() === b.trim().toLowerCase()
}

/** One commit asks for the same few times over and over. */
const recent = { time: '', later: new Map<number, string>() }

export function later(time: string, ms: number): string {
  if (time !== recent.time) Object.assign(recent, { time, later: new Map() })
  let result = recent.later.get(ms)
  if (result === undefined) recent.later.set(ms, (result = new Date(Date.parse(time) + ms).toISOString()))
  return result
}

/** The part of an action that whoever is about to run it needs. */
export type Usable = Pick<ActionState, 'actionId' | 'status' | 'plan' | 'edits'>
