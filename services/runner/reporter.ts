import { setTimeout as sleep } from 'node:timers/promises'
import type { Session } from '#client'
import type { Progress } from '#protocol'

const PAUSE_MS = 500
const HEARTBEAT_MS = 1000

/** Outlasts a restart of the gate. Only for calls that are safe to repeat. */
export async function persist<Result>(session: Session, call: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await call()
    } catch (error) {
      if (!session.isPassing(error)) throw error
    }
    await sleep(PAUSE_MS)
  }
}

/** Tells the gate how one segment is going, in order, and hears from it when the segment must not go on. */
export class Reporter {
  private readonly controller = new AbortController()
  /** The run was cancelled, or the gate no longer takes this attempt's word. */
  readonly stopped: AbortSignal = this.controller.signal
  private queue = Promise.resolve()
  private waiting = 0
  private readonly heartbeat = setInterval(() => void (this.waiting === 0 && this.tell({})), HEARTBEAT_MS)

  constructor(
    private readonly session: Session,
    private readonly attempt: { actionId: string; attemptId: string },
  ) {}

  /** Resolves once it is on record or has been refused, and so has all that was told before. */
  tell(progress: Progress): Promise<void> {
    const send = async (): Promise<void> => {
      try {
        const request = { ...this.attempt, ...progress }
        const { stop } = await persist(this.session, () => this.session.call('progress', request))
        if (stop) this.controller.abort(new Error('The run was cancelled'))
      } catch (error) {
        this.controller.abort(error)
      }
      this.waiting--
    }
    this.waiting++
    return (this.queue = this.queue.then(send))
  }

  close(): void {
    clearInterval(this.heartbeat)
  }
}
