import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnModuleDestroy } from '@nestjs/common'
import { Gauge } from 'prom-client'
import { channelOf } from '#lifecycle'
import { openStatuses } from '#protocol'
import { Backlog, Database } from '#read-model'
import { LogReader, Runtime } from '#service'
import { beforeScrape, counter, registry } from '#telemetry'
import { deadLetterStream, logStream } from '#topology'
import { HeadCount } from './head-count.js'

/** For each of the two servers. Prometheus waits ten seconds by default. */
const TIMEOUT_MS = 4000
const STATUSES = [...openStatuses, 'executing', 'unknown'] as const

function gauge(name: string, label: string, help: string): Gauge {
  return new Gauge({ name, help, labelNames: [label], registers: [registry] })
}

const gauges = {
  up: gauge('holdpoint_dependency_up', 'dependency', 'Whether `nats` and `postgres` answered at this scrape.'),
  commits: gauge('holdpoint_log_commits', 'stream', 'How many commits the log holds.'),
  lagCommits: gauge('holdpoint_projection_lag_commits', 'stream', 'Commits that the read model lacks.'),
  lagSeconds: gauge('holdpoint_projection_lag_seconds', 'stream', 'The age of the first commit that it lacks.'),
  actions: gauge('holdpoint_actions', 'status', 'Actions that are open, executing or unknown.'),
  oldest: gauge('holdpoint_oldest_action_seconds', 'status', 'The time since the oldest of them was planned.'),
  unclaimed: gauge('holdpoint_unclaimed_seconds', 'agent', 'The longest that an approved action has awaited a worker.'),
  deadlines: gauge('holdpoint_deadline_overdue_seconds', 'stream', 'How late the most overdue deadline is.'),
  jobs: gauge('holdpoint_job_overdue_seconds', 'channel', 'How late the most overdue delivery or hosted tool is.'),
}
const deadLetters = counter('holdpoint_dead_letters_total', 'Published events that were refused.', [])

type Reading = [gauge: Gauge, label: string, value: number]

/** Gives up on a server that hangs, and asks it nothing more until it has answered. */
function patiently<Found>(ask: () => Promise<Found>): () => Promise<Found | undefined> {
  let asking: Promise<Found | undefined> | undefined
  return () => {
    asking ??= ask()
      .catch(() => undefined)
      .finally(() => (asking = undefined))
    return Promise.race([asking, sleep(TIMEOUT_MS, undefined, { ref: false })])
  }
}

/** The state of the whole gate, read from its stores at each scrape. So it is still reported when no ledger is left. */
@Injectable()
export class Census implements OnModuleDestroy {
  private readonly backlog: Backlog
  private readonly headCounts: HeadCount[]
  private readonly askDatabase = patiently(() => this.readDatabase())
  private readonly askLog = patiently(() => this.readLog())
  private positions?: Map<string, number>
  readonly onModuleDestroy = beforeScrape(() => this.take())

  constructor(
    private readonly runtime: Runtime,
    private readonly log: LogReader,
    database: Database,
  ) {
    this.backlog = new Backlog(database)
    this.headCounts = STATUSES.map((status) => new HeadCount(this.backlog, status))
  }

  /** What cannot be read now is left out, so that an old value never passes for the present one. */
  private async take(): Promise<void> {
    const stored = await this.askDatabase()
    if (!stored) this.positions = undefined
    const logged = await this.askLog()
    for (const each of Object.values(gauges)) each.reset()
    gauges.up.labels('postgres').set(stored ? 1 : 0)
    gauges.up.labels('nats').set(logged ? 1 : 0)
    for (const [each, label, value] of [...(stored ?? []), ...(logged ?? [])]) each.labels(label).set(value)
  }

  private async readDatabase(): Promise<Reading[]> {
    const { backlog } = this
    const readings: Reading[] = []
    for (const count of this.headCounts) readings.push([gauges.actions, count.status, await count.read()])
    for (const { status, seconds } of await backlog.oldest(STATUSES)) readings.push([gauges.oldest, status, seconds])
    for (const { agent, seconds } of await backlog.unclaimed(Object.keys(this.runtime.config.settings.agents)))
      readings.push([gauges.unclaimed, agent, seconds])
    // Several lanes may share a label, and the last to be set stays.
    for (const { lane, seconds } of (await backlog.lanes()).sort((a, b) => a.seconds - b.seconds))
      readings.push([gauges.jobs, channelOf(lane), seconds])
    const streams = await backlog.streams()
    this.positions = new Map(streams.map(({ stream, commit }) => [stream, commit]))
    return [...readings, ...streams.map(({ stream, seconds }): Reading => [gauges.deadlines, stream, seconds])]
  }

  private async readLog(): Promise<Reading[]> {
    const { jetStream } = this.runtime
    const readings: Reading[] = []
    for (const stream of await this.log.streams()) {
      const last = await this.log.lastCommit(stream)
      readings.push([gauges.commits, stream, last])
      if (!this.positions) continue
      const projected = this.positions.get(stream) ?? 0
      const next = projected < last ? await jetStream.read(logStream(stream).name, projected + 1) : undefined
      readings.push([gauges.lagCommits, stream, Math.max(last - projected, 0)])
      readings.push([gauges.lagSeconds, stream, next ? Math.max(Date.now() - next.at.getTime(), 0) / 1000 : 0])
    }
    // Policy creates this stream, and may not have started yet.
    const [letters] = await jetStream.streamsUnder(deadLetterStream.subjects[0])
    deadLetters().value = letters ? await jetStream.lastSequence(letters) : 0
    return readings
  }
}
