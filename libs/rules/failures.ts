import { HoldpointError } from '#protocol'

/** Hears what went wrong in the operator's own code, and the error itself, whose message may quote an input. */
export type OnFailure = (summary: string, cause: unknown) => void

/** Describes a failure without its message, so that it can go on a receipt or in a log. */
export function failureOf(cause: unknown): string {
  if (cause instanceof HoldpointError) return cause.message
  return `threw ${cause instanceof Error ? cause.constructor.name : 'a value'}`
}

export function strictly(answer: unknown): boolean {
  if (typeof answer === 'boolean') return answer
  throw new HoldpointError('policy_failed', `gave ${answer === null ? 'null' : typeof answer}, not true or false`)
}
