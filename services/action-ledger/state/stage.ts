import type { ActionState, Draft, IndexEntry, World } from '#lifecycle'
import type { ActionStore } from './action-store.js'
import type { Entry } from './entry.js'

/** Thrown through the lifecycle when it looks up something that is not in memory. */
export class Unloaded extends Error {
  constructor(readonly id: string) {
    super('It must be loaded first')
  }
}

/** The stream as the lifecycle sees it: the store, under the changes that are not yet the store's. */
export class Stage implements World {
  readonly changed = new Map<string, Entry>()
  /** Each changed action as it was before. */
  readonly before = new Map<string, ActionState | undefined>()

  constructor(private readonly store: Pick<ActionStore, 'peek'>) {}

  action(actionId: string): ActionState | undefined {
    return this.find(actionId)?.action
  }

  entry(key: string): IndexEntry | undefined {
    return this.find(key)?.index
  }

  find(id: string): Entry | null {
    const entry = this.changed.get(id) ?? this.store.peek(id)
    if (entry === undefined) throw new Unloaded(id)
    return entry
  }

  /** Takes in a draft that was made on this stage just now, as part of `commit`. */
  absorb(draft: Draft, commit: number): void {
    for (const [actionId, action] of draft.actions) {
      const earlier = this.find(actionId)
      const commits = earlier?.commits ?? []
      if (!this.changed.has(actionId)) this.before.set(actionId, earlier?.action)
      this.changed.set(actionId, { action, commits: commits.at(-1) === commit ? commits : [...commits, commit] })
    }
    for (const [key, index] of draft.entries) this.changed.set(key, { index })
  }
}
