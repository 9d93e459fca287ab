import { EventEmitter } from 'node:events'
import type { ActionState } from '#lifecycle'
import { answerSubject, EVENT_INBOX } from '#protocol'
import type { TermContext } from '../leading/term.js'

/** Tells those who are listening right now that an action has moved on. Nothing depends on their hearing it. */
export class Listeners {
  private readonly changes = new EventEmitter().setMaxListeners(0)

  constructor(private readonly context: TermContext) {
    context.signal.addEventListener('abort', () =>
      this.changes.eventNames().forEach((actionId) => this.changes.emit(actionId)),
    )
  }

  /** `done` resolves when the action is as awaited, the time is up or the term ends. */
  waitFor(
    actionId: string,
    isAwaited: (action: ActionState) => boolean,
    waitMs: number,
  ): { done: Promise<void>; stop(): void } {
    let stop!: () => void
    const done = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, waitMs)
      const listener = (action?: ActionState): void => (!action || isAwaited(action) ? resolve() : undefined)
      this.changes.on(actionId, listener)
      stop = () => (clearTimeout(timer), void this.changes.off(actionId, listener))
    })
    return { done, stop }
  }

  tell(action: ActionState, before?: ActionState): void {
    const { actionId, status, plan } = action
    if (!before || before.status === status) return
    this.changes.emit(actionId, action)
    if (!plan.byEvent) return
    // An event carries a token's id only when the token is bound to the action's tenant.
    const { agent: name, tokenId, tenant } = plan
    const subject = answerSubject({ role: 'agent', name, tokenId, tenant }, EVENT_INBOX)
    this.context.runtime.bus.publish(subject, JSON.stringify({ id: null, data: { actionId, status } }))
  }
}
