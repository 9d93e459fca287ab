import { RUN_TOOL, type Outcome } from '#protocol'
import type { CommandOf, Refusal, Ruling } from './commands.js'
import { lapse } from './deadlines.js'
import type { Draft } from './draft.js'
import type { Event, Recorded, Statement } from './events.js'
import { isOpen, later, type ActionState, type Sealed } from './state.js'

/** A run is a chain of actions. Executing one is a segment: the steps from `from` up to the next approval. */
export interface RunLink {
  runId: string
  from: number
  /** The action before this one. Only the submission has none, and only it has the name and the definition. */
  after?: string
  name?: string
  definition?: Sealed
}

export interface StepState {
  step: number
  startedAt: string
  endedAt?: string
  status?: Outcome
  exitCode?: number
  reason?: Sealed
}

export interface SegmentState {
  steps: StepState[]
  /** The approval step's action, which the run went on to. */
  next?: string
  /** Who cancelled the run while this segment was executing. */
  stopped?: Statement
}

export interface RunEventData {
  'step.started': { step: number; name: string; deadline: string }
  'step.ended': { step: number; status: Outcome; exitCode?: number; reason?: Sealed; deadline: string }
  /** The runner is still there. */
  'run.renewed': { deadline: string }
  'run.paused': { next: string }
  'run.stopped': Statement
}

/** The name under which workers ask for the action. */
export function workOf({ plan }: ActionState): string {
  return plan.run ? RUN_TOOL : plan.tool
}

function isHeldBy({ status, execution }: ActionState, attempt: string | undefined): boolean {
  return status === 'executing' && execution!.started && execution!.attempt === attempt
}

const conflict = (message: string): Refusal => ({ code: 'outcome_conflict', message })
const NOT_HELD = conflict('Only the attempt that is executing may add to its run')

/** Steps start once each and in order, and none after a failure or a cancellation. A repeat adds nothing. */
export function progress(action: ActionState, command: CommandOf<'progress'>, now: string): Ruling {
  const { attempt, started, ended, ttlMs } = command
  const { plan, segment, execution } = action
  if (!plan.run || !isHeldBy(action, attempt)) return { refusal: NOT_HELD }
  const last = segment?.steps.at(-1)
  const next = last ? last.step + 1 : plan.run.from
  const deadline = later(now, ttlMs)
  const events: Event[] = []
  if (started && started.step !== last?.step && !segment?.stopped) {
    if (started.step !== next || (last && last.status !== 'succeeded'))
      return { refusal: conflict(`It is not the turn of the step ${started.name}`) }
    events.push({ type: 'step.started', data: { ...started, deadline } })
  }
  if (ended && ended.step === last?.step && !last.status)
    events.push({ type: 'step.ended', data: { ...ended, deadline } })
  const isHalfSpent = execution!.deadline < later(now, ttlMs / 2)
  return { events: events.length === 0 && isHalfSpent ? [{ type: 'run.renewed', data: { deadline } }] : events }
}

export function stop(action: ActionState, { viewer, reason }: CommandOf<'stop'>): Ruling {
  const data = { by: viewer.name, tokenId: viewer.tokenId, reason }
  if (!action.plan.run) return {}
  if (isOpen(action)) return { events: [{ type: 'action.cancelled', data }] }
  return action.status === 'executing' && !action.segment?.stopped ? { events: [{ type: 'run.stopped', data }] } : {}
}

/** Ends a segment in the very commit that plans its approval step, so no crash can lose the run or fork it. */
export function handOver(
  draft: Draft,
  { actionId, plan, attempt }: CommandOf<'plan'>,
  now: string,
): Refusal | undefined {
  if (plan.run?.after === undefined) return undefined
  const { runId, after, from } = plan.run
  const before = draft.action(after)
  if (before?.plan.run?.runId !== runId || !isHeldBy(before, attempt) || lapse(before, now)) return NOT_HELD
  if ((['agent', 'user', 'tenant'] as const).some((field) => before.plan[field] !== plan[field]))
    return conflict('A run keeps its agent, user and tenant')
  if (before.segment?.stopped) return conflict('The run has been cancelled')
  const last = before.segment?.steps.at(-1)
  if (last?.step !== from - 1 || last.status) return conflict('The run is not at this approval step')
  draft.record(after, now, { type: 'run.paused', data: { next: actionId } })
  draft.record(after, now, { type: 'execution.succeeded', data: {} })
  return undefined
}

export function afterRunEvent(
  { segment = { steps: [] }, execution }: ActionState,
  event: Extract<Recorded, { type: keyof RunEventData }>,
): Partial<ActionState> {
  if (event.type === 'run.paused') return { segment: { ...segment, next: event.data.next } }
  if (event.type === 'run.stopped') return { segment: { ...segment, stopped: event.data } }
  let { steps } = segment
  if (event.type === 'step.started') steps = [...steps, { step: event.data.step, startedAt: event.at }]
  if (event.type === 'step.ended') {
    const { status, exitCode, reason } = event.data
    steps = steps.with(-1, { ...steps.at(-1)!, endedAt: event.at, status, exitCode, reason })
  }
  return { segment: { ...segment, steps }, execution: { ...execution!, deadline: event.data.deadline } }
}
