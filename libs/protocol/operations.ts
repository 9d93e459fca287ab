import type {
  Action,
  ActionFilter,
  ActionRequest,
  DeadLetter,
  Execution,
  Outcome,
  Page,
  PolicyDecision,
  Prepared,
  Started,
} from './actions.js'
import type { Decision, StandingRequest } from './approvals.js'
import type { Receipt, Tip, Verification } from './receipts.js'
import type { WireError } from './errors.js'
import type { Json } from './json.js'
import { roles, type Role } from './principal.js'
import type { RunOperations } from './runs.js'
import type { TokenOperations } from './tokens.js'

export interface PrepareRequest extends ActionRequest {
  /** The caller is about to run the tool, and the gate may tell this attempt to go in the same trip. */
  attemptId?: string
}

export interface VoteRequest {
  decision: Decision
  reason?: string
  /** The approval that the person saw. Required once there has been an edit. */
  approvalId?: string
  /** Replaces the input, and approves that. It must pass the schema and policy again. */
  input?: unknown
  standing?: StandingRequest
  /** Only a relay may say who decided, and through which channel. */
  approver?: string
  via?: string
}

export interface ExecuteRequest {
  /** Give a capability, or the action's id to resume and execute in one trip. */
  capability?: string
  actionId?: string
  /** Without it, the review copy is used. */
  input?: unknown
  /** The digest of the action's checkpoint, as found by the process that has restored it. */
  checkpointDigest?: string
  /** Minted in memory by the process that is about to call the tool. */
  attemptId: string
  /** Set exactly for an action that is part of a run. */
  asRunner?: true
}

/** What rules see of a request. `check` gives it back to a sub-agent, for its own rules. */
export interface CheckedContext extends Pick<
  ActionRequest,
  'tool' | 'input' | 'user' | 'tenant' | 'resource' | 'connection' | 'scopes'
> {
  agent: string
  chain: string[]
}

/** Whose grant it is. A user without a tenant is not the user of that name in any tenant. */
export interface GrantOwner {
  connection: string
  user: string
  tenant?: string
}

type ById<Rest = unknown> = { actionId: string } & Rest
type Paged = { cursor?: string }

/** Everything that can be asked of the gate, the same over NATS and HTTP. */
export interface Operations extends RunOperations, TokenOperations {
  prepare: { request: PrepareRequest; answer: Prepared | Started }
  check: {
    request: ActionRequest
    answer: PolicyDecision & { approvers?: string[]; quorum?: number; context?: CheckedContext }
  }
  approval: { request: ById<VoteRequest>; answer: Action }
  revoke: { request: ById; answer: Action }
  cancel: { request: ById<{ reason?: string }>; answer: Action }
  resume: { request: ById; answer: Prepared }
  execute: { request: ExecuteRequest; answer: Execution }
  outcome: {
    request: ById<{ attemptId: string; status: Outcome | 'unknown'; reference?: string }>
    answer: ById<{ status: Outcome | 'unknown' }>
  }
  result: { request: ById<{ waitMs?: number }>; answer: Action & { result?: Json } }
  work: { request: { tools: string[]; max?: number; waitMs?: number }; answer: { actionIds: string[] } }
  startUpload: { request: object; answer: { uploadId: string; maxBytes: number; chunkBytes: number } }
  putChunk: { request: { uploadId: string; index: number; data: string }; answer: { bytes: number } }
  getChunk: { request: ById<{ index: number }>; answer: { data: string } }
  callbackSecret: { request: object; answer: { secret: string } }
  settle: { request: ById<{ status: Outcome; reason?: string }>; answer: Action }
  putGrant: { request: GrantOwner & { refreshToken: string }; answer: GrantOwner }
  removeGrant: { request: GrantOwner; answer: GrantOwner & { removed: boolean } }
  get: { request: ById<{ waitMs?: number }>; answer: Action }
  list: { request: ActionFilter; answer: Page<Action> }
  receipts: { request: ById; answer: { items: Receipt[] } }
  proof: { request: ById<Paged>; answer: { lines: string; cursor: string; more: boolean } }
  export: { request: Paged; answer: { lines: string; cursor: string; more: boolean } }
  verify: { request: Paged; answer: { cursor: string; result?: Verification } }
  anchor: { request: object; answer: { tips: Tip[] } }
  key: { request: object; answer: { publicKey: string } }
  deadLetters: { request: Paged; answer: Page<DeadLetter> }
}

export type OperationName = keyof Operations
export type RequestOf<Name extends OperationName> = Operations[Name]['request']
export type AnswerOf<Name extends OperationName> = Operations[Name]['answer']

export interface Operation {
  method: 'GET' | 'POST'
  path: string
  roles: readonly Role[]
  /** It spans all tenants, so a token that is bound to one may not call it. */
  wholeLog?: true
  /** Its `waitMs` holds the answer back. */
  waits?: true
}

const agents = ['agent'] as const
const overseers = ['auditor', 'operator'] as const

export const operations: Record<OperationName, Operation> = {
  prepare: { method: 'POST', path: '/v1/actions', roles: agents },
  check: { method: 'POST', path: '/v1/checks', roles: agents },
  approval: { method: 'POST', path: '/v1/actions/:actionId/approval', roles: ['approver', 'relay'] },
  revoke: { method: 'POST', path: '/v1/actions/:actionId/revoke', roles: ['approver', 'operator', 'relay'] },
  cancel: { method: 'POST', path: '/v1/actions/:actionId/cancel', roles: ['agent', 'operator'] },
  resume: { method: 'POST', path: '/v1/actions/:actionId/resume', roles: agents },
  execute: { method: 'POST', path: '/v1/executions', roles: agents },
  outcome: { method: 'POST', path: '/v1/actions/:actionId/outcome', roles: agents },
  result: { method: 'GET', path: '/v1/actions/:actionId/result', roles: agents, waits: true },
  work: { method: 'POST', path: '/v1/work', roles: agents, waits: true },
  startUpload: { method: 'POST', path: '/v1/uploads', roles: agents },
  putChunk: { method: 'POST', path: '/v1/uploads/chunks', roles: agents },
  getChunk: { method: 'GET', path: '/v1/actions/:actionId/checkpoint', roles: agents },
  progress: { method: 'POST', path: '/v1/actions/:actionId/progress', roles: agents },
  listRuns: { method: 'GET', path: '/v1/runs', roles: ['agent', 'auditor', 'operator', 'relay'] },
  getRun: { method: 'GET', path: '/v1/runs/:runId', roles },
  runOutput: { method: 'GET', path: '/v1/runs/:runId/output', roles: ['agent', 'approver', 'operator', 'relay'] },
  cancelRun: { method: 'POST', path: '/v1/runs/:runId/cancel', roles: ['agent', 'operator'] },
  callbackSecret: { method: 'GET', path: '/v1/callback-secret', roles: agents, wholeLog: true },
  settle: { method: 'POST', path: '/v1/actions/:actionId/settle', roles: ['operator'] },
  putGrant: { method: 'POST', path: '/v1/grants', roles: ['operator'] },
  removeGrant: { method: 'POST', path: '/v1/grants/remove', roles: ['operator'] },
  listTokens: { method: 'GET', path: '/v1/tokens', roles: ['operator'], wholeLog: true },
  revokeToken: { method: 'POST', path: '/v1/tokens/revoke', roles: ['operator'], wholeLog: true },
  get: { method: 'GET', path: '/v1/actions/:actionId', roles, waits: true },
  list: { method: 'GET', path: '/v1/actions', roles },
  receipts: { method: 'GET', path: '/v1/actions/:actionId/receipts', roles },
  proof: { method: 'GET', path: '/v1/actions/:actionId/proof', roles },
  export: { method: 'GET', path: '/v1/receipts/export', roles: overseers, wholeLog: true },
  verify: { method: 'GET', path: '/v1/receipts/verify', roles },
  anchor: { method: 'GET', path: '/v1/receipts/anchor', roles: overseers, wholeLog: true },
  key: { method: 'GET', path: '/v1/receipts/key', roles },
  deadLetters: { method: 'GET', path: '/v1/dead-letters', roles: ['operator'], wholeLog: true },
}

export const operationNames = Object.keys(operations) as OperationName[]

/** A NATS message holds one call, or an array of them; its answers come back in the same shape. */
export interface WireCall {
  /** Unique to this call. A retry keeps it, and so cannot take effect twice. */
  id: string
  data: unknown
  /** How much longer the sender will wait. */
  timeoutMs?: number
}

export type WireAnswer = { id: string | null; data?: unknown; error?: WireError }

/** Over HTTP, `POST <this>/<operation>` takes the same calls as a NATS message, and answers each on a line of its own. */
export const CALLS_PATH = '/v1/calls'

/** On any other route, this header carries the call's id. */
export const CALL_ID_HEADER = 'holdpoint-call-id'

/** An export's cursor that starts at least this many receipts before the end of each chain. */
export function tailCursor(receipts: number): string {
  return `tail.${receipts}`
}

export function readTailCursor(cursor = ''): number | undefined {
  const receipts = /^tail\.(\d{1,9})$/.exec(cursor)?.[1]
  return receipts === undefined ? undefined : Number(receipts)
}
