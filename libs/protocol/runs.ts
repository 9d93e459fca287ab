import type { Ending, Outcome, Page } from './actions.js'
import type { Approval } from './approvals.js'
import { clip, HoldpointError } from './errors.js'
import type { Json } from './json.js'

/** Submitting a pipeline is an action of this tool. Asking for its `work` gives the segments of runs, and nothing else. */
export const RUN_TOOL = 'holdpoint.run'

export const runStatuses = ['queued', 'running', 'waiting', 'succeeded', 'failed'] as const
export type RunStatus = (typeof runStatuses)[number]
export const stepStatuses = ['pending', 'running', 'waiting', 'succeeded', 'failed', 'unknown', 'skipped'] as const
export type StepStatus = (typeof stepStatuses)[number]

/** Exactly one of `run` and `approval` is set. */
export interface StepDefinition {
  name: string
  run?: string
  env?: Record<string, string>
  timeout?: string
  needs?: string[]
  approval?: { tool: string; input?: Json; resource?: string; expiresIn?: string }
}

/** What a run is pinned to. The steps are in the order in which they run. */
export interface Definition {
  steps: StepDefinition[]
  exclude?: string[]
}

/** Makes a request the approval step at which the executing segment `after` ends. */
export interface Handover {
  runId: string
  after: string
  attemptId: string
  step: number
}

export interface RunStep {
  name: string
  status: StepStatus
  startedAt?: string
  endedAt?: string
  exitCode?: number
  reason?: string
  /** An approval step's action. */
  actionId?: string
  votes?: Approval['votes']
}

export interface RunSummary extends Pick<Ending, 'by' | 'code' | 'reason'> {
  runId: string
  name: string
  status: RunStatus
  /** The action that the run waits for, is executing, or ended with. */
  actionId: string
  /** The step that it is at, or failed at. */
  step?: string
  agent: string
  user: string
  tenant?: string
  createdAt: string
  updatedAt: string
}

export interface Run extends RunSummary {
  steps: RunStep[]
  /** Its actions, in order. Their receipts are its history. */
  actionIds: string[]
  /** An auditor does not get this. */
  definition?: Definition
}

/** Parts are numbered from 0 within a step, so one that was sent twice is read once. */
export interface OutputPart {
  step: number
  part: number
  text: string
}

export interface Progress {
  started?: { step: number; name: string }
  output?: OutputPart
  ended?: { step: number; status: Outcome; exitCode?: number; reason?: string }
}

export const MAX_STEPS = 200
export const MAX_PART_LENGTH = 32 * 1024

export interface RunOperations {
  progress: { request: { actionId: string; attemptId: string } & Progress; answer: { stop: boolean } }
  cancelRun: { request: { runId: string; reason?: string }; answer: { runId: string; cancelled: boolean } }
  getRun: { request: { runId: string }; answer: Run }
  listRuns: { request: { agent?: string; user?: string; cursor?: string; limit?: number }; answer: Page<RunSummary> }
  runOutput: {
    request: { runId: string; cursor?: string }
    answer: { items: OutputPart[]; cursor: string; more: boolean }
  }
}

/** A run is named after the action that submitted it. */
export function runIdOf(actionId: string): string {
  return `run${actionId.slice('act'.length)}`
}

export function submissionOf(runId: string): string {
  if (/^run_[a-z][a-z0-9-]{0,31}_[0-9a-f]{24}$/.test(runId)) return `act${runId.slice('run'.length)}`
  throw noSuchRun(runId)
}

export function noSuchRun(runId: string): HoldpointError {
  return new HoldpointError('not_found', `There is no run ${clip(runId, 80)}`)
}
