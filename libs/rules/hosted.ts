import type { Execution } from '#protocol'

/** What a hosted tool is handed. Pass `actionId` on as the idempotency key of whatever it calls. */
export interface HostedExecution<Input> extends Omit<Execution<Input>, 'attemptId'> {
  /** Aborts when the tool's time is up. */
  signal: AbortSignal
}

export type HostedTool<Input> = (execution: HostedExecution<Input>) => unknown

export interface HostedOptions<Input> {
  /** Makes this a hosted tool: the gate runs it once it is allowed or approved, and keeps the result for the agent. */
  execute?: HostedTool<Input>
  /** How long one try may take. Default 30 seconds. */
  timeoutMs?: number
  /** How many may run at once in one executor. Default 16. */
  concurrency?: number
  /** Running it twice with one `actionId` is harmless, so a try that fails is repeated, twice at most. */
  idempotent?: boolean
}

/** A tool throws this to say more about a failure than that there was one. */
export class ToolError extends Error {
  /** Recognised by this mark, since a configuration may import another copy of the package than the gate's. */
  readonly isHoldpointToolError = true

  constructor(
    message: string,
    /**
     * - `refused`: it had no effect, and trying again would not help.
     * - `passing`: it had no effect, and trying again may help.
     * - `unknown`: it may have had its effect.
     */
    readonly kind: 'refused' | 'passing' | 'unknown',
    options?: ErrorOptions,
  ) {
    super(message, options)
    this.name = 'ToolError'
  }
}

/** What an error says of its tool's effect, if it is a `ToolError`. */
export function kindOf(error: unknown): ToolError['kind'] | undefined {
  return (error as Partial<ToolError> | undefined)?.isHoldpointToolError ? (error as ToolError).kind : undefined
}
