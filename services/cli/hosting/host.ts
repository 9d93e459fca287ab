import { isIPv6 } from 'node:net'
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

/** Runs a process's parts until a signal or a halt, then stops them in reverse order. */
export class Host {
  private readonly stops: (() => unknown)[] = []
  private readonly finished = Promise.withResolvers<{ error: unknown } | void>()

  constructor(private readonly log?: Logger) {}

  readonly halt = (error: unknown): void => this.finished.resolve({ error })

  stop(): void {
    this.finished.resolve()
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
    for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => this.finished.resolve())
    // A parent that started this process with an IPC channel takes it along when it goes.
    process.once('disconnect', () => this.finished.resolve())
    if (process.connected === false) return
    let [hasStarted, isStopping] = [false, false]
    readyWhile(() => hasStarted && !isStopping)
    start().then(() => {
      hasStarted = true
      if (!isStopping) this.log?.info({ event: 'ready' }, 'The process is ready')
    }, this.halt)
    const failure = await this.finished.promise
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
