import { DEFAULT_TIMEOUT_MS } from '#protocol'

/** For work that no caller has set a time for. */
export function usualDeadline(): number {
  return performance.now() + DEFAULT_TIMEOUT_MS
}
