import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common'
import { Gauge } from 'prom-client'
import { HoldpointError, messageOf } from '#protocol'
import { LogReader, Runtime, untilBeat } from '#service'
import { registry } from '#telemetry'
import { LogPages } from '../reading/log-pages.js'
import { ChainWatch } from './chain-watch.js'
import { Pace, rest } from './pace.js'

const POLL_MS = 2000
const BETWEEN_PASSES_MS = 10 * 60_000
const RETRY_PASS_MS = 30_000
/** Shares of the thread's time. New commits give way to a burst of load, but not for longer than `PATIENCE_MS`. */
const SHARES = { pass: 0.005, yielding: 0.02, catchingUp: 0.25 }
const PATIENCE_MS = 60_000

const gauge = (name: string, help: string): Gauge =>
  new Gauge({ name, help, labelNames: ['stream'], registers: [registry] })
const ok = gauge('holdpoint_verification_ok', '1 unless a check of the chain has failed.')
const verifiedSeq = gauge('holdpoint_verified_seq', 'The newest receipt that has been verified.')
const lag = gauge('holdpoint_verification_lag_commits', 'How many commits wait to be verified.')
const passedAt = gauge('holdpoint_verification_pass_timestamp_seconds', 'When the whole chain was last found intact.')

/** Verifies every chain for as long as the gateway runs: new commits as they come, and all of it again and again. */
@Injectable()
export class LogWatch implements OnApplicationBootstrap, OnModuleDestroy {
  readonly chains = new Map<string, ChainWatch>()
  /** Whether every chain has been gone over whole. */
  hasPassed = false
  private readonly reported = new Map<string, string | undefined>()
  private readonly stopping = new AbortController()

  constructor(
    private readonly runtime: Runtime,
    private readonly log: LogReader,
    private readonly pages: LogPages,
  ) {}

  onApplicationBootstrap(): void {
    void this.keepFollowing(this.stopping.signal)
  }

  onModuleDestroy(): void {
    this.stopping.abort()
  }

  private async keepFollowing(signal: AbortSignal): Promise<void> {
    let passing: Promise<void> | undefined
    let caughtUpAt = performance.now()
    const isOverdue = (): boolean => performance.now() - caughtUpAt > PATIENCE_MS
    const pace = new Pace((isIdle) => (isIdle || isOverdue() ? SHARES.catchingUp : SHARES.yielding), signal)
    for (let isBehind = false; await rest(isBehind ? 0 : untilBeat(POLL_MS), signal);) {
      const isRead = await this.attempt(async () => {
        const present = await this.log.streams()
        for (const stream of present)
          if (!this.chains.has(stream)) this.chains.set(stream, new ChainWatch(stream, this.log, this.pages.checker))
        const last = (stream: string): Promise<number> | number =>
          present.includes(stream) ? this.log.lastCommit(stream) : 0
        return this.each(async (chain) => chain.follow(await last(chain.stream), pace, () => this.report(chain)))
      })
      isBehind = isRead && [...this.chains.values()].some((chain) => chain.lag > 0 && !chain.fault)
      if (!isBehind) caughtUpAt = performance.now()
      if (this.chains.size > 0) passing ??= this.keepPassing(signal)
    }
  }

  private async keepPassing(signal: AbortSignal): Promise<void> {
    const pace = new Pace(() => SHARES.pass, signal)
    for (let pauseMs = 0; await rest(pauseMs, signal);) {
      const isRead = await this.each(async (chain) => {
        if (!chain.head && !chain.fault)
          throw new HoldpointError('unavailable', 'The end of the log has not been read yet')
        await chain.pass(pace)
        if (!chain.fault) passedAt.setToCurrentTime({ stream: chain.stream })
      })
      this.hasPassed ||= isRead
      pauseMs = isRead ? BETWEEN_PASSES_MS : RETRY_PASS_MS
    }
  }

  /** One chain that cannot be read does not hold up the others. Gives whether all could be. */
  private async each(check: (chain: ChainWatch) => Promise<void>): Promise<boolean> {
    let isRead = true
    for (const chain of this.chains.values()) {
      if (!(await this.attempt(() => check(chain).then(() => true)))) isRead = false
      if (chain.head || chain.fault) this.report(chain)
    }
    return isRead
  }

  private attempt(work: () => Promise<boolean>): Promise<boolean> {
    return work().catch((error: unknown) => {
      const isPassing = error instanceof HoldpointError && error.code === 'unavailable'
      if (!this.stopping.signal.aborted)
        this.runtime.log[isPassing ? 'debug' : 'warn'](`Verification has to wait: ${messageOf(error)}`)
      return false
    })
  }

  private report({ stream, fault, head, lag: commits }: ChainWatch): void {
    ok.set({ stream }, fault ? 0 : 1)
    verifiedSeq.set({ stream }, head?.tip?.seq ?? 0)
    lag.set({ stream }, commits)
    if (fault === this.reported.get(stream)) return
    this.reported.set(stream, fault)
    if (fault) this.runtime.log.error({ stream }, `Verification failed. ${fault}`)
    else this.runtime.log.info({ stream }, 'The chain verifies again')
  }
}
