import type { ErrorCode, OperationName } from '#protocol'

const errorStatuses: Partial<Record<ErrorCode, number>> = {
  malformed_json: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  input_too_large: 413,
  checkpoint_too_large: 413,
  invalid_request: 422,
  invalid_input: 422,
  input_too_deep: 422,
  input_required: 422,
  overloaded: 429,
  internal: 500,
  chain_broken: 500,
  key_mismatch: 500,
  format_unsupported: 500,
  unavailable: 503,
  directory_failed: 503,
}

/** Every other code says that the action's state does not permit the request. */
export function statusOfError(code: ErrorCode): number {
  return errorStatuses[code] ?? 409
}

/** Planning says in its HTTP status how the action stands. Every other answer is 200. */
export const prepareStatuses: Record<string, number | undefined> = { pending_approval: 202, denied: 403 }

export function statusOfAnswer(operation: OperationName, answer: unknown): number {
  return (operation === 'prepare' && prepareStatuses[(answer as { status: string }).status]) || 200
}
