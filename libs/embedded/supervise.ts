import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf } from '#protocol'

const FIRST_DELAY_MS = 50
const LONGEST_DELAY_MS = 5_000
const STEADY_AFTER_MS = 10_000

/** One run of a server that has become ready. */
export interface Run {
  /** Resolves, with the reason, once the server is gone. */
  ended: Promise<string>
  stop(): Promise<void>
}

interface Supervision {
  name: string
  first: Run
  restart: () => Promise<Run>
  onProblem: (line: string) => void
}

/** Starts the server again whenever it ends, with back-off. Returns the function that stops it for good. */
export function supervise({ name, first, restart, onProblem }: Supervision): () => Promise<void> {
  const stopping = new AbortController()
  let run = first
  let delayMs = FIRST_DELAY_MS

  async function comeBack(): Promise<void> {
    while (await sleep(delayMs, true, { signal: stopping.signal }).catch(() => false)) {
      delayMs = Math.min(delayMs * 2, LONGEST_DELAY_MS)
      try {
        run = await restart()
        return
      } catch (error) {
        onProblem(`${messageOf(error)} (trying again)`)
      }
    }
  }

  async function watch(): Promise<void> {
    while (!stopping.signal.aborted) {
      const readyAt = performance.now()
      const reason = await run.ended
      if (stopping.signal.aborted) return
      if (performance.now() - readyAt > STEADY_AFTER_MS) delayMs = FIRST_DELAY_MS
      onProblem(`${name} stopped unexpectedly (${reason}); starting it again`)
      await comeBack()
    }
    // A restart that was under way when the stop came has produced a run that nobody else knows of.
    await run.stop()
  }

  const watching = watch()
  return async () => {
    stopping.abort()
    await Promise.all([run.stop(), watching])
  }
}
