import { collectDefaultMetrics, Registry } from 'prom-client'

/**
 * The metrics of this process. Declare each at the top of a module, with `registers: [registry]`, since a name can be
 * registered only once. A label's values must be few, and never what a caller sent.
 */
export const registry = new Registry()

let watchesProcess = false

/** Prometheus text. Watching the event loop takes a timer, so a process that nobody scrapes never starts to. */
export function scrape(): Promise<string> {
  if (!watchesProcess) collectDefaultMetrics({ register: registry })
  watchesProcess = true
  return registry.metrics()
}
