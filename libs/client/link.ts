import type { OperationName } from '#protocol'

/** One way of reaching the gate. */
export interface Link {
  /** Fails with `unavailable` when no answer came in time. */
  send(operation: OperationName, request: object, callId: string, timeoutMs: number): Promise<unknown>
  close(): Promise<void>
}
