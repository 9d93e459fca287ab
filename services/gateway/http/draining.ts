import type { FastifyInstance } from 'fastify'
import { DEFAULT_TIMEOUT_MS } from '#protocol'

/** By then a call that names no time of its own has had an answer, or has run out. */
const DRAIN_MS = DEFAULT_TIMEOUT_MS + 1000
const SWEEP_MS = 100

/** Takes no more connections, and closes each once its request is answered or the time is up. */
export async function drain(app: FastifyInstance): Promise<void> {
  // Node closes only the connections that are idle at this moment, and would keep the others alive after their answer.
  const sweep = setInterval(() => app.server.closeIdleConnections(), SWEEP_MS)
  const limit = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS)
  await app.close().finally(() => (clearInterval(sweep), clearTimeout(limit)))
}

/** The long polls in hand. A gateway that stops answers them with things as they stand, as if their time were up. */
export class Waits {
  private readonly open = new Set<() => void>()
  private isOver = false

  run(wait: () => Promise<unknown>, look: () => Promise<unknown>): Promise<unknown> {
    if (this.isOver) return look()
    return new Promise((resolve, reject) => {
      const cut = (): void => void look().then(resolve, reject)
      this.open.add(cut)
      void wait()
        .then(resolve, reject)
        .finally(() => this.open.delete(cut))
    })
  }

  end(): void {
    this.isOver = true
    for (const cut of this.open) cut()
  }
}
