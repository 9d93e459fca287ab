import type { ActionStatus, Prepared } from './actions.js'

/** Every code that the gate, the SDK or the command line reports. A code never changes its meaning. */
export type ErrorCode =
  // The request
  | 'malformed_json'
  | 'invalid_request'
  | 'invalid_input'
  | 'input_too_large'
  | 'input_too_deep'
  | 'idempotency_conflict'
  | 'unauthenticated'
  | 'forbidden'
  | 'not_found'
  // The action
  | 'action_pending'
  | 'policy_denied'
  | 'approval_denied'
  | 'action_expired'
  | 'action_ended'
  | 'already_decided'
  | 'approval_stale'
  | 'input_changed'
  | 'input_required'
  | 'input_unavailable'
  | 'capability_invalid'
  | 'policy_failed'
  | 'directory_failed'
  | 'credential_failed'
  | 'hosted'
  | 'tool_failed'
  | 'outcome_conflict'
  | 'limit_reached'
  // Checkpoints
  | 'checkpoint_too_large'
  | 'workspace_unsavable'
  | 'upload_incomplete'
  | 'checkpoint_required'
  | 'checkpoint_damaged'
  | 'restore_failed'
  // The gate
  | 'overloaded'
  | 'unavailable'
  | 'internal'
  // Setting up and operating
  | 'usage'
  | 'config_invalid'
  | 'pipeline_invalid'
  | 'port_in_use'
  | 'data_locked'
  | 'format_unsupported'
  | 'key_missing'
  | 'key_mismatch'
  | 'nats_missing'
  | 'nats_too_old'
  | 'nats_failed'
  | 'database_failed'
  | 'log_behind'
  | 'backup_damaged'
  | 'not_empty'
  | 'restore_incomplete'
  | 'chain_broken'

export interface Issue {
  /** Where the fault is, such as `input.items[2].price`. */
  path: string
  message: string
}

export interface ErrorDetails {
  actionId?: string
  approvalId?: string
  actionStatus?: ActionStatus
  /** Who decided or ended the action. */
  by?: string
  reason?: string
  issues?: Issue[]
}

/** An error as it crosses NATS. */
export interface WireError extends ErrorDetails {
  code: ErrorCode
  message: string
}

export class HoldpointError extends Error implements ErrorDetails {
  declare readonly actionId?: string
  declare readonly approvalId?: string
  declare readonly actionStatus?: ActionStatus
  declare readonly by?: string
  declare readonly reason?: string
  declare readonly issues?: Issue[]

  constructor(
    readonly code: ErrorCode,
    message: string,
    { cause, ...details }: ErrorDetails & { cause?: unknown } = {},
  ) {
    super(message, cause === undefined ? undefined : { cause })
    this.name = new.target.name
    Object.assign(this, details)
  }

  toJSON(): WireError {
    const { code, message, actionId, approvalId, actionStatus, by, reason, issues } = this
    return { code, message, actionId, approvalId, actionStatus, by, reason, issues }
  }
}

/** People have been asked and have not decided. Continue later with `continueAction(actionId, …)`. */
export class ActionPendingError extends HoldpointError {
  declare readonly actionId: string
  declare readonly approvalId: string
}
export class PolicyDeniedError extends HoldpointError {}
export class ApprovalDeniedError extends HoldpointError {}
export class ActionExpiredError extends HoldpointError {}
/** The action was cancelled, is running elsewhere or has run; `actionStatus` says which. */
export class ActionEndedError extends HoldpointError {}
export class InputChangedError extends HoldpointError {}
export class CapabilityInvalidError extends HoldpointError {}

const classes: Partial<Record<ErrorCode, typeof HoldpointError>> = {
  action_pending: ActionPendingError,
  policy_denied: PolicyDeniedError,
  approval_denied: ApprovalDeniedError,
  action_expired: ActionExpiredError,
  action_ended: ActionEndedError,
  input_changed: InputChangedError,
  capability_invalid: CapabilityInvalidError,
}

/** Builds the error class that belongs to the code. */
export function errorFrom({ code, message, ...details }: WireError): HoldpointError {
  return new (classes[code] ?? HoldpointError)(code, message, details)
}

/** Says why an action cannot run now. */
export function whyNotReady(answer: Exclude<Prepared, { status: 'ready' }>): HoldpointError {
  const { actionId, status, reason } = answer
  const details = { actionId, actionStatus: status, reason }
  const because = reason ? `: ${reason}` : ''
  if (answer.status === 'pending_approval') {
    const message = `Action ${actionId} waits for approval${because}`
    return errorFrom({ code: 'action_pending', message, approvalId: answer.approvalId, ...details })
  }
  const { by } = answer
  if (status === 'expired')
    return errorFrom({ code: 'action_expired', message: `Action ${actionId} expired`, ...details })
  if (status === 'denied') {
    const code = answer.code === 'approval_denied' ? 'approval_denied' : 'policy_denied'
    return errorFrom({ code, message: `Action ${actionId} was denied by ${by}${because}`, by, ...details })
  }
  const message = `Action ${actionId} cannot run: its status is ${status}${because}`
  return errorFrom({ code: 'action_ended', message, by, ...details })
}

/** Whether the same request may well succeed later. */
export function isTransient(error: unknown): boolean {
  return error instanceof HoldpointError && ['unavailable', 'overloaded', 'directory_failed'].includes(error.code)
}

/** An error whose message lists its issues. */
export function errorWithIssues(code: ErrorCode, lead: string, issues: Issue[], most = 20): HoldpointError {
  const shown = issues
    .slice(0, most)
    .map(({ path, message }) => ({ path: clip(path, 300), message: clip(message, 500) }))
  const list = shown.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ')
  return new HoldpointError(code, `${lead}: ${list}`, { issues: shown })
}

/** For `.catch`, on a server that was told its port by the command-line option `option`. */
export function cannotListen(host: string, port: number, option: string): (cause: Error & { code?: string }) => never {
  return (cause) => {
    if (cause.code === 'EADDRINUSE')
      throw new HoldpointError('port_in_use', `Port ${port} is in use. Choose another with ${option}.`, { cause })
    throw new HoldpointError('usage', `Cannot listen on ${host}:${port}: ${cause.message}`, { cause })
  }
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text
}

export function messageOf(error: unknown): string {
  return (error as Partial<Error> | undefined)?.message ?? String(error)
}
