import { decidedAt } from './approval.js'
import type { World } from './draft.js'
import type { IndexEntry } from './indexes.js'
import { jobsOf } from './jobs.js'
import { standsUntil } from './standing.js'
import { isOpen, later, type ActionState } from './state.js'

export interface Keeping {
  retentionMs: number
  denialCooldownMs: number
}

/** Nobody can run it, report on it or settle it any more. */
export function hasEnded(action: ActionState): boolean {
  return !isOpen(action) && action.status !== 'executing' && action.status !== 'unknown'
}

/** Whether nothing has happened to it for the whole retention, and nothing that it left behind still counts. */
export function isPastKeeping(action: ActionState, { retentionMs, denialCooldownMs }: Keeping, now: string): boolean {
  const deniedAt = action.ending?.code === 'approval_denied' ? decidedAt(action) : undefined
  const countsUntil = [
    later(action.updatedAt, retentionMs),
    standsUntil(action),
    deniedAt && later(deniedAt, denialCooldownMs),
  ]
  return (
    hasEnded(action) &&
    jobsOf(action).length === 0 &&
    countsUntil.every((time) => time === undefined || time <= now) &&
    (action.reserved ?? []).every(({ until }) => until !== undefined && until <= now)
  )
}

/** A budget in which nothing has counted since `time`. It is as good as one that was never used. */
export function isLapsedBudget({ spending }: IndexEntry, time: string): boolean {
  return spending !== undefined && spending.parts.every(([until]) => until <= time)
}

/** The actions that are kept or forgotten together with this one: itself or, for a submission, its whole run. */
export function kinOf(world: World, action: ActionState): ActionState[] {
  const kin = [action]
  for (let next; !action.plan.run?.after && (next = kin.at(-1)!.segment?.next);) {
    const member = world.action(next)
    if (!member) break
    kin.push(member)
  }
  return kin
}

/** The index entries that point to the action. They go with it, or they would point to the next one with its id. */
export function entriesOf(world: World, { actionId, plan, standing, approval }: ActionState): string[] {
  return [plan.supersedeKey, plan.repeatKey, standing && approval?.standing?.key].filter(
    (key): key is string => key !== undefined && world.entry(key)?.actionId === actionId,
  )
}
