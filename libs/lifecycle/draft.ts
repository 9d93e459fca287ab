import { release } from './budgets.js'
import type { Event, Recorded } from './events.js'
import { evolve } from './evolve.js'
import { indexChanges, type IndexEntry } from './indexes.js'
import type { ActionState } from './state.js'

/** The state of one receipt stream. Either look-up may throw, to have something loaded first; nothing is lost by that. */
export interface World {
  action(actionId: string): ActionState | undefined
  entry(key: string): IndexEntry | undefined
}

/** A world with some receipts applied on top. Deciding and replaying both go through it, so they cannot differ. */
export class Draft implements World {
  readonly receipts: Recorded[] = []
  readonly actions = new Map<string, ActionState>()
  readonly entries = new Map<string, IndexEntry>()

  constructor(private readonly world: World) {}

  action(actionId: string): ActionState | undefined {
    return this.actions.get(actionId) ?? this.world.action(actionId)
  }

  entry(key: string): IndexEntry | undefined {
    return this.entries.get(key) ?? this.world.entry(key)
  }

  /** The action that an index entry points to. */
  actionAt(key: string | undefined): ActionState | undefined {
    const actionId = key === undefined ? undefined : this.entry(key)?.actionId
    return actionId === undefined ? undefined : this.action(actionId)
  }

  /** Adds a new receipt, with what must go with any receipt: the mark of observe mode, and the release of a budget. */
  record(actionId: string, at: string, { type, data }: Event): ActionState {
    const isObserved = type === 'action.planned' ? data.observation : this.action(actionId)!.plan.observation
    const action = this.apply({ actionId, at, type, data: isObserved ? { observed: true, ...data } : data } as Recorded)
    const released = release(action)
    return released ? this.record(actionId, at, released) : action
  }

  /** If a look-up throws, nothing has been applied. */
  apply(receipt: Recorded): ActionState {
    const action = evolve(this.action(receipt.actionId), receipt)
    for (const entry of indexChanges(action, receipt, (key) => this.entry(key))) this.entries.set(entry.key, entry)
    this.actions.set(receipt.actionId, action)
    this.receipts.push(receipt)
    return action
  }
}
