import { collectDefaultMetrics, Registry } from 'prom-client'

/**
 * The metrics of this process. Declare each at the top of a module, with `registers: [registry]`, since a name can be
 * registered only once. A label's values must be few, and never what a caller sent.
 */
export const registry = new Registry()

const refreshers = new Set<() => void | Promise<void>>()
let watchesProcess = false

/** Runs `refresh` before each scrape, so that nothing is worked out unless someone asks. Gives the function that ends that. */
export function beforeScrape(refresh: () => void | Promise<void>): () => void {
  refreshers.add(refresh)
  return () => void refreshers.delete(refresh)
}

/** Prometheus text. Watching the event loop takes a timer, so a process that nobody scrapes never starts to. */
export async function scrape(): Promise<string> {
  if (!watchesProcess) collectDefaultMetrics({ register: registry })
  watchesProcess = true
  await Promise.all([...refreshers].map(async (refresh) => refresh()))
  return registry.metrics()
}
