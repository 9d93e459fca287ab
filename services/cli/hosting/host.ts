import { isIPv6 } from 'node:net'
import { setFlagsFromString } from 'node:v8'
import type { Logger } from 'pino'
import { readyWhile } from '#telemetry'

export { createLog } from './log.js'

export interface Address {
  host: string
  port: number
}

export function urlOf({ host, port }: Address): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host
  return `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${port}`
}

/**
 * Node 20 has no middle tier, and most of a gate's functions are short and run once for a call, so they would stay slow
 * for the first ten thousand calls or so. Later versions have neither that gap nor this flag.
 */
function optimiseSooner(): void {
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=12000')
}

/** Runs a process's parts until a signal or a halt, then stops them in reverse order. */
export class Host {
  private readonly stops: (() => unknown)[] = []
  private finish!: (failure?: { error: unknown }) => void
  private readonly finished = new Promise<{ error: unknown } | undefined>((resolve) => (this.finish = resolve))

  constructor(private readonly log?: Logger) {}

  readonly halt = (error: unknown): void => this.finish({ error })

  stop(): void {
    this.finish()
  }

  onStop(stop: () => unknown): void {
    this.stops.push(stop)
  }

  async keep<Part extends { stop(): Promise<void> }>(starting: Promise<Part>): Promise<Part> {
    const part = await starting
    this.onStop(() => part.stop())
    return part
  }

  async run(start: () => Promise<void>): Promise<void> {
    // `once`, so that a second signal ends the process at once. Nothing is lost by that.
    for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => this.finish())
    // A parent that started this process with an IPC channel takes it along when it goes.
    process.once('disconnect', () => this.finish())
    if (process.connected === false) return
    let [hasStarted, isStopping] = [false, false]
    readyWhile(() => hasStarted && !isStopping)
    start().then(() => {
      hasStarted = true
      optimiseSooner()
      if (!isStopping) this.log?.info({ event: 'ready' }, 'The process is ready')
    }, this.halt)
    const failure = await this.finished
    isStopping = true
    if (!failure) this.log?.info({ event: 'draining' }, 'Draining: no more calls are taken')
    for (let stop; (stop = this.stops.pop());)
      await Promise.resolve()
        .then(stop)
        .catch(() => undefined)
    if (failure) throw failure.error
    this.log?.info({ event: 'stopped' }, 'The process has stopped')
  }
}
