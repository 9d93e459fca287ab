import { randomUUID } from 'node:crypto'
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common'
import { Counter, Gauge } from 'prom-client'
import { messageOf } from '#protocol'
import { anchorText, appendAnchor } from '#receipts'
import { postWebhook, Runtime } from '#service'
import { registry } from '#telemetry'
import { LogWatch } from './log-watch.js'
import { rest } from './pace.js'

const FIRST_RETRY_MS = 1000
/** The alert for failing anchors clears after ten minutes without a failure. */
const LONGEST_RETRY_MS = 300_000

const anchoredAt = new Gauge({
  name: 'holdpoint_anchor_timestamp_seconds',
  help: 'When an anchor last reached the target; 0 before the first.',
  labelNames: ['target'],
  registers: [registry],
})
const failures = new Counter({
  name: 'holdpoint_anchor_failures_total',
  help: 'Anchors that did not reach the target.',
  labelNames: ['target'],
  registers: [registry],
})

/** Sends the verified tip of each chain out of the system, on a schedule. A target that is down does not hold up the other. */
@Injectable()
export class Anchoring implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly stopping = new AbortController()
  private readonly loops: Promise<void>[] = []

  constructor(
    private readonly runtime: Runtime,
    private readonly watch: LogWatch,
  ) {}

  onApplicationBootstrap(): void {
    const { anchors } = this.runtime.config.settings
    if (!anchors) return
    const { file, webhook, everyMs } = anchors
    const post = async (anchor: string): Promise<void> => {
      const failure = await postWebhook(webhook!, `anchor_${randomUUID()}`, anchor, this.stopping.signal)
      if (failure) throw new Error(failure)
    }
    if (file) this.loops.push(this.keepSending('file', everyMs, (anchor) => appendAnchor(file, anchor)))
    if (webhook) this.loops.push(this.keepSending('webhook', everyMs, post))
  }

  async onModuleDestroy(): Promise<void> {
    this.stopping.abort()
    await Promise.all(this.loops)
  }

  private async keepSending(target: string, everyMs: number, send: (anchor: string) => Promise<void>): Promise<void> {
    const { signal } = this.stopping
    anchoredAt.set({ target }, 0)
    failures.inc({ target }, 0)
    // The first pass over a long log takes hours, and anchors wait for it no longer than one turn.
    const waitsUntil = performance.now() + everyMs
    for (let pauseMs = FIRST_RETRY_MS, failed = 0; await rest(pauseMs, signal);) {
      const anchor = this.watch.hasPassed || performance.now() > waitsUntil ? this.anchor() : undefined
      pauseMs = FIRST_RETRY_MS
      if (!anchor) continue
      try {
        await send(anchor)
        anchoredAt.setToCurrentTime({ target })
        ;[pauseMs, failed] = [everyMs, 0]
      } catch (error) {
        if (signal.aborted) return
        failures.inc({ target })
        this.runtime.log.warn({ target }, `An anchor was not written, and is tried again: ${messageOf(error)}`)
        pauseMs = Math.min(FIRST_RETRY_MS * 2 ** failed++, everyMs, LONGEST_RETRY_MS)
      }
    }
  }

  /** A chain that fails is left out, and if that leaves none there is no anchor. */
  private anchor(): string | undefined {
    const chains = [...this.watch.chains.values()]
    const sound = chains.filter(({ fault, head }) => head && !fault)
    const tips = sound.flatMap(({ head }) => head!.tip ?? [])
    return tips.length > 0 || (sound.length > 0 && sound.length === chains.length)
      ? anchorText(tips, new Date())
      : undefined
  }
}
