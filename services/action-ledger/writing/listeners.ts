import { EventEmitter } from 'node:events'
import type { ActionState } from '#lifecycle'
import { answerSubject, EVENT_INBOX } from '#protocol'
import type { TermContext } from '../leading/term.js'

/** Tells those who are listening right now that an action has moved on. Nothing depends on their hearing it. */
export class Listeners {
  private readonly decisions = new EventEmitter().setMaxListeners(0)

  constructor(private readonly context: TermContext) {
    context.signal.addEventListener('abort', () =>
      this.decisions.eventNames().forEach((actionId) => this.decisions.emit(actionId)),
    )
  }

  /** `done` resolves when the action stops being pending, the time is up or the term ends. */
  waitForDecision(actionId: string, waitMs: number): { done: Promise<void>; stop(): void } {
    let stop!: () => void
    const done = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, waitMs)
      this.decisions.once(actionId, resolve)
      stop = () => (clearTimeout(timer), void this.decisions.off(actionId, resolve))
    })
    return { done, stop }
  }

  tell({ actionId, status, plan }: ActionState, before?: ActionState): void {
    if (!before || before.status === status) return
    if (before.status === 'pending_approval') this.decisions.emit(actionId)
    if (!plan.byEvent) return
    // An event carries a token's id only when the token is bound to the action's tenant.
    const { agent: name, tokenId, tenant } = plan
    const subject = answerSubject({ role: 'agent', name, tokenId, tenant }, EVENT_INBOX)
    this.context.runtime.bus.publish(subject, JSON.stringify({ id: null, data: { actionId, status } }))
  }
}
