import type { ToolSettings } from './schema.js'

export function hostedLimits({
  timeoutMs = 30_000,
  concurrency = 16,
  idempotent,
}: ToolSettings): Record<'timeoutMs' | 'concurrency' | 'tries' | 'pauseMs', number> {
  return { timeoutMs, concurrency, tries: idempotent ? 3 : 1, pauseMs: 250 }
}
