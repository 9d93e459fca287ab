import { isRunnable } from './capability.js'
import { deliveryDueAt } from './deliveries.js'
import type { ActionState } from './state.js'

/** Work that some service must do for an action. Jobs in one lane share a fate, such as a mail server that is down. */
export interface Job {
  lane: string
  /** Which delivery. Without it, the job is to run the hosted tool. */
  index?: number
  dueAt: string
}

const toolLane = ({ plan }: ActionState): string => `tool:${plan.tool}`

/** A lane without its agent or tool: a channel's name, `callback` or `tool`. */
export function channelOf(lane: string): string {
  return lane.split(':')[0]!
}

export function jobsOf(action: ActionState): Job[] {
  const jobs: Job[] =
    action.plan.hosted && isRunnable(action) ? [{ lane: toolLane(action), dueAt: action.updatedAt }] : []
  action.deliveries.forEach((delivery, index) => {
    const dueAt = deliveryDueAt(action, delivery)
    if (dueAt !== undefined) jobs.push({ lane: delivery.via, index, dueAt })
  })
  return jobs
}

/** Every lane in which the action may ever have had a job. */
export function lanesOf(action: ActionState): string[] {
  const lanes = action.deliveries.map(({ via }) => via)
  return action.plan.hosted ? [...lanes, toolLane(action)] : lanes
}

/**
 * Whether it may run, and no process of its agent can be expected to be about to run it: it had to wait for people, or
 * was published or saved, and left. An action that was allowed at once is its caller's to run, or to drop.
 */
export function awaitsWorker({ status, plan, approval, grants }: ActionState): boolean {
  if (plan.run) return status === 'approved'
  if (plan.hosted || !plan.copy) return false
  if (plan.byEvent || plan.checkpoint)
    return status === 'approved' || (status === 'capability_issued' && grants.length === 1)
  return status === 'approved' && approval !== undefined
}
