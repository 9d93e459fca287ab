import type { Outcome } from '#protocol'

/** From the runner to a segment's process. Without `script`, it is to stop the step that is running. */
export type Order = { script: string; env: Record<string, string>; timeoutMs: number } | { script?: undefined }

export interface StepResult {
  status: Outcome
  exitCode?: number
  reason?: string
}

export type Report = { pid: number } | { text: string } | { result: StepResult }
