import { Draft, entriesOf, hasEnded, kinOf, type Recorded, type World } from '#lifecycle'
import type { ActionStore } from './action-store.js'
import type { Entry } from './entry.js'
import { Stage, Unloaded } from './stage.js'

export class Unplanned extends Error {
  constructor(readonly actionId: string) {
    super(`The log has a receipt for ${actionId}, which was never planned`)
  }
}

/**
 * Applies receipts to what the store holds. Pruning leaves no receipt, so an action that is planned a second time shows
 * that the first was pruned by then. `forgotten` has the ids of all that went with it.
 */
export async function evolveAll(
  store: ActionStore,
  step: { receipt: Recorded; commit: number }[],
): Promise<{ changed: Map<string, Entry>; forgotten: string[] }> {
  await Promise.all([...new Set(step.map(({ receipt }) => receipt.actionId))].map((actionId) => store.load(actionId)))
  const forgotten = new Set<string>()
  const stage = new Stage({ peek: (id) => (forgotten.has(id) ? null : store.peek(id)) })
  for (let next = 0; next < step.length;) {
    const { receipt, commit } = step[next]!
    try {
      for (const id of prunedBefore(stage, receipt)) {
        forgotten.add(id)
        stage.changed.delete(id)
      }
      const draft = new Draft(stage)
      draft.apply(receipt)
      stage.absorb(draft, commit)
      next++
    } catch (error) {
      if (!(error instanceof Unloaded)) throw error
      await store.load(error.id)
    }
  }
  return { changed: stage.changed, forgotten: [...forgotten] }
}

function prunedBefore(world: World, { type, actionId }: Recorded): string[] {
  const earlier = world.action(actionId)
  if (!earlier && type !== 'action.planned') throw new Unplanned(actionId)
  if (!earlier || type !== 'action.planned' || !hasEnded(earlier)) return []
  return kinOf(world, earlier).flatMap((action) => [action.actionId, ...entriesOf(world, action)])
}
