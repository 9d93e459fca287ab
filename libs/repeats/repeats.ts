import { LRUCache } from 'lru-cache'
import { callKey, gatedCall, isRefusal, notRun, type CallOutcome } from '#adapters'
import type { Executor, Gate } from '#client'
import { isOpenStatus, type Action, type ActionRequest } from '#protocol'
import type { Untyped } from '#rules'

export const REPEAT_ADVICE = 'Once it is approved, make the same call again, with the same arguments, and it will run.'
export const RETRY_WINDOW_MS = 60_000
/** A denial by policy that is younger than this is taken for the answer to the call in hand. */
const FRESH_MS = 2000
const LOOK_BACK = 100

export interface RepeatOptions {
  /** Sets these calls apart from identical ones of the same agent that go to another server. */
  scope?: unknown
  /** For how long after an approved action has ended an identical call is a retry of it. Default one minute. */
  retryWindowMs?: number
}

/** Where a series stood when this process last saw it. */
interface Place {
  after?: string
  actionId: string
  wasPending: boolean
}

const wasReviewed = ({ approval }: Action): boolean => approval !== undefined && !approval.votes[0]?.standing
const askedHash = (action: Action): string => action.suppliedHash ?? action.edits?.[0]?.previousHash ?? action.inputHash

/**
 * Gates calls that have no lasting id, and can be known again only by what they ask. Identical calls form a series, in
 * which each action's idempotency key names the action before it. So every process finds the same current action in the
 * gate's record, and what is remembered here only shortens the search.
 */
export class Repeats {
  private readonly places = new LRUCache<string, Place>({ max: 10_000 })

  constructor(private readonly options: RepeatOptions = {}) {}

  /** `gatedCall`, on the current action of the request's series. */
  async call<Result>(
    connecting: () => Gate | Promise<Gate>,
    request: ActionRequest,
    executor: Executor<Untyped, Result>,
  ): Promise<CallOutcome<Result>> {
    let hasStarted = false
    try {
      const series = await callKey({ scope: this.options.scope, ...request })
      return await this.follow(await connecting(), series, request, (go) => ((hasStarted = true), executor(go)))
    } catch (error) {
      if (hasStarted || !isRefusal(error)) throw error
      return notRun(error)
    }
  }

  private async follow<Result>(
    gate: Gate,
    series: string,
    request: ActionRequest,
    executor: Executor<Untyped, Result>,
  ): Promise<CallOutcome<Result>> {
    const known = this.places.get(series)
    let after = known?.after
    if (known && !known.wasPending) {
      const last = await gate.getAction(known.actionId).catch((error: unknown) => {
        // The gate may have been restored to a time before it.
        this.places.delete(series)
        throw error
      })
      if (this.isSpent(last, 0)) after = known.actionId
    }

    for (let steps = 0, isAtEnd = false; ; steps++) {
      const remember = (actionId: string, wasPending = false): unknown =>
        this.places.set(series, { after, actionId, wasPending })
      const idempotencyKey = after ? `${series}.${after}` : series
      const outcome = await gatedCall(
        gate,
        { ...request, idempotencyKey },
        (go) => (remember(go.actionId), executor(go)),
      )
      if ('result' in outcome || !outcome.actionId) return outcome
      const { status, actionId } = outcome
      remember(actionId, status === 'pending')
      // Whoever was told to wait hears how it ended, however late.
      if (status === 'pending' || (known?.wasPending && known.actionId === actionId)) return outcome
      // What follows the end of the series is this very call's, whatever the clocks say. One met on the way may be old.
      if (status === 'denied' && isAtEnd) return outcome
      const action = await gate.getAction(actionId)
      if (!this.isSpent(action)) return outcome
      const last = steps === 0 || status === 'denied' ? await this.lastSpent(gate, action) : undefined
      after = steps === 0 ? last!.actionId : actionId
      isAtEnd = last?.isNewest === true && last.actionId === after
    }
  }

  /** Whether an identical call is now a new action. */
  private isSpent(action: Action, freshMs = FRESH_MS): boolean {
    if (isOpenStatus(action.status)) return false
    if (action.status === 'expired') return true
    const ageMs = Date.now() - Date.parse(action.updatedAt)
    if (wasReviewed(action))
      return action.status !== 'executing' && ageMs >= (this.options.retryWindowMs ?? RETRY_WINDOW_MS)
    return action.status !== 'denied' || freshMs === 0 || ageMs >= freshMs
  }

  /** Skips to the end of a long series, but never past an action that still answers for it. */
  private async lastSpent(gate: Gate, spent: Action): Promise<{ actionId: string; isNewest: boolean }> {
    const { agent, tool, user, tenant, resource, createdAt: since } = spent
    const filter = { agent, tool, user, tenant, resource, since, inputHash: askedHash(spent), limit: LOOK_BACK }
    const { items } = await gate.listActions(filter)
    const alike = items.filter((action) => action.tenant === tenant && action.resource === resource)
    const { actionId } = alike[alike.findLastIndex((action) => !this.isSpent(action)) + 1] ?? spent
    return { actionId, isNewest: actionId === (alike[0] ?? spent).actionId }
  }
}
