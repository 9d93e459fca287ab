import type { ActionState } from '#lifecycle'
import type { Definition, Ending, Run, RunStatus, RunStep } from '#protocol'
import type { Presenter } from '#service'

function statusOf({ status }: ActionState): RunStatus {
  if (status === 'pending_approval') return 'waiting'
  if (status === 'approved' || status === 'capability_issued') return 'queued'
  if (status === 'executing') return 'running'
  return status === 'succeeded' ? status : 'failed'
}

/** A run, from its actions in order. Nothing else is stored about it. */
export function runOf(chain: ActionState[], presenter: Presenter): Run {
  const [first, last] = [chain[0]!, chain.at(-1)!]
  const { agent, user, tenant, run } = first.plan
  const definition = JSON.parse(presenter.vault.open(first.actionId, run!.definition!)) as Definition
  const steps = stepsOf(definition, chain, presenter)
  // A late report, or an operator, can close a segment that never reached its last step.
  const isCutShort = last.status === 'succeeded' && steps.some(({ status }) => status !== 'succeeded')
  const status = isCutShort ? 'failed' : statusOf(last)
  const current = steps.find((step) => !['succeeded', 'pending', 'skipped'].includes(step.status))
  return {
    runId: run!.runId,
    name: run!.name!,
    status,
    actionId: last.actionId,
    step: current?.name,
    ...(status === 'failed' && endingOf(last, current, presenter)),
    agent,
    user,
    tenant,
    createdAt: first.createdAt,
    updatedAt: last.updatedAt,
    steps,
    actionIds: chain.map(({ actionId }) => actionId),
    definition,
  }
}

function stepsOf(definition: Definition, chain: ActionState[], presenter: Presenter): RunStep[] {
  const isOver = ['succeeded', 'failed'].includes(statusOf(chain.at(-1)!))
  const steps = definition.steps.map(({ name }): RunStep => ({ name, status: isOver ? 'skipped' : 'pending' }))
  for (const action of chain) {
    const { actionId, plan, segment } = action
    if (plan.run!.after) Object.assign(steps[plan.run!.from - 1]!, approvalOf(action, presenter))
    for (const { step, status, reason, ...rest } of segment?.steps ?? []) {
      const shown = status ?? (isOver ? 'unknown' : 'running')
      Object.assign(steps[step] ?? {}, rest, { status: shown, reason: presenter.vault.open(actionId, reason) })
    }
  }
  // A runner's word is enough for its own steps, but only an action can pass an approval.
  for (const [index, step] of steps.entries()) {
    if (!definition.steps[index]!.approval || step.status !== 'succeeded' || step.actionId) continue
    Object.assign(step, { status: 'failed', reason: 'The runner went past it without an approval' })
  }
  return steps
}

function approvalOf(action: ActionState, presenter: Presenter): Partial<RunStep> {
  const { actionId, approval, reason, createdAt, updatedAt } = presenter.action(action)
  const found = { actionId, votes: approval?.votes }
  const status = statusOf(action)
  if (status === 'waiting') return { ...found, status }
  if (status === 'failed' && !action.execution) return { ...found, status, reason, endedAt: updatedAt }
  return { ...found, status: 'succeeded', endedAt: approval?.votes.at(-1)?.at ?? createdAt }
}

function endingOf(last: ActionState, step: RunStep | undefined, presenter: Presenter): Ending {
  const { actionId, status, segment } = last
  const { by, code, reason } = presenter.action(last)
  if (segment?.stopped)
    return { code: 'cancelled', by: segment.stopped.by, reason: presenter.vault.open(actionId, segment.stopped.reason) }
  if (status === 'expired' || status === 'cancelled') return { code: status, by, reason }
  if (status === 'unknown' || step?.status === 'unknown') {
    const where = step ? `during the step ${step.name}, which may or may not have taken effect` : 'between steps'
    return { code: 'unknown', reason: `The runner was lost ${where}` }
  }
  return code ? { by, code, reason } : { code: 'step_failed', reason: step?.reason }
}
