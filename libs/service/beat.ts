/** A timer may fire a little early, and must not then be set for the same beat again. */
const EARLY_MS = 5

/** The time to the next multiple of `periodMs`. Most of what a poll costs an idle process is waking, so polls wake together. */
export function untilBeat(periodMs: number): number {
  return periodMs + EARLY_MS - ((performance.now() + EARLY_MS) % periodMs)
}

/** Runs `task` on each beat, without keeping the process alive. Gives the function that ends that. */
export function onBeat(periodMs: number, task: () => void): () => void {
  let timer: NodeJS.Timeout
  const arm = (): void => void (timer = setTimeout(() => (arm(), task()), untilBeat(periodMs)).unref())
  arm()
  return () => clearTimeout(timer)
}
