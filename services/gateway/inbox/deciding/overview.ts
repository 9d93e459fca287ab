import { Injectable } from '@nestjs/common'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { LRUCache } from 'lru-cache'
import { badgesOf, type Person } from '#lifecycle'
import { streamOf } from '#protocol'
import { ActionList, Database, trendsOf, type Period } from '#read-model'
import { LedgerClient, LogReader, Runtime, usualDeadline } from '#service'
import { MOST_COUNTED, type Frame } from '../pages/layout.js'
import type { Visitor } from '../signing-in/sessions.js'
import { viewerFor } from './desk.js'

const HOUR_MS = 3_600_000
export const spans = { day: { periods: 24, periodMs: HOUR_MS }, month: { periods: 30, periodMs: 24 * HOUR_MS } }
export type SpanName = keyof typeof spans

/** A chart is kept for this many times as long as it took, so a large backlog cannot keep the database busy. */
const KEPT_PER_MS_TAKEN = 100

/** What surrounds the actions: the counts, the chart, and whether anything has changed. */
@Injectable()
export class Overview {
  private readonly actions: ActionList
  private readonly charts = new LRUCache<string, Period[], { person: Person; span: SpanName }>({
    max: 1000,
    ttl: 1,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: { person, span }, options }) => {
      const startedAt = performance.now()
      const longestWaitMs = this.runtime.config.settings.actionTtlMs
      const periods = await trendsOf(this.database, viewerFor(person), { ...spans[span], longestWaitMs })
      options.ttl = Math.min(60_000, Math.ceil((performance.now() - startedAt) * KEPT_PER_MS_TAKEN))
      return periods
    },
  })

  constructor(
    private readonly runtime: Runtime,
    private readonly database: Database,
    private readonly log: LogReader,
    private readonly ledger: LedgerClient,
  ) {
    this.actions = new ActionList(database)
  }

  /** Given an action, the counts show all that has happened to it. */
  async frame({ person, csrf }: Visitor, actionId?: string): Promise<Frame> {
    if (actionId) await this.ledger.sync(streamOf(actionId), usualDeadline())
    const viewer = viewerFor(person)
    const [awaiting, unknown] = await Promise.all([
      this.actions.count({ viewer, awaiting: true }, MOST_COUNTED + 1),
      this.actions.count({ viewer, status: 'unknown' }, MOST_COUNTED + 1),
    ])
    return { name: person.name, csrf, awaiting, unknown }
  }

  trends(person: Person, span: SpanName): Promise<Period[]> {
    return this.charts.forceFetch(JSON.stringify([span, badgesOf(person), person.tenants]), {
      context: { person, span },
    })
  }

  /** Every change is a commit, so while the logs stand still an open page costs no query. */
  async isUnchanged({ headers }: FastifyRequest, reply: FastifyReply): Promise<boolean> {
    const ends = await Promise.all((await this.log.streams()).map((stream) => this.log.lastCommit(stream)))
    const tag = `"${ends.join('.')}"`
    void reply.header('etag', tag)
    return headers['if-none-match']?.replace(/^W\//, '') === tag
  }
}
