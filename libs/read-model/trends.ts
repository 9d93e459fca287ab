import type { Viewer } from '#lifecycle'
import type { Database } from './database.js'
import { select } from './selection.js'

export interface Period {
  endsAt: string
  /** How many actions were waiting when it ended. */
  backlog: number
  decided: number
  /** From request to decision, of those decided in it. */
  medianMs?: number
}

interface Span {
  periods: number
  periodMs: number
  /** No action waits longer than this, so older ones need not be read. */
  longestWaitMs: number
}

/** When an action stopped waiting. One that a standing approval let through never waited. */
const LEFT_AT = `CASE
  WHEN action.status = 'pending_approval' THEN NULL
  WHEN action.decided_at IS NOT NULL THEN action.decided_at
  WHEN action.status IN ('expired', 'cancelled') THEN substring(action.state FROM '"updatedAt":"([^"]+)"')::timestamptz
  ELSE action.created_at END`

/** The periods up to now, oldest first, over the actions that the viewer may see. */
export function trendsOf(
  database: Database,
  viewer: Viewer,
  { periods, periodMs, longestWaitMs }: Span,
): Promise<Period[]> {
  const startMs = Date.now() - periods * periodMs
  const starts = Array.from({ length: periods }, (_, index) => new Date(startMs + index * periodMs))
  const since = new Date(startMs - longestWaitMs).toISOString()
  // Counts from 1. What came before the first period is in period 0.
  const periodOf = (time: string): string => `width_bucket(${time}, CAST(:starts AS timestamptz[]))`

  return database.withActions(async (actions) => {
    const moves = await select(actions, { viewer, since })
      .select(periodOf('action.created_at'), 'came')
      .addSelect(periodOf(LEFT_AT), 'went')
      .addSelect('CAST(count(*) AS int)', 'count')
      .groupBy('1, 2')
      .setParameters({ starts })
      .getRawMany<{ came: number; went: number | null; count: number }>()
    const decisions = await select(actions, { viewer, since })
      .andWhere('action.decided_at IS NOT NULL')
      .select(periodOf('action.decided_at'), 'period')
      .addSelect('CAST(count(*) AS int)', 'count')
      .addSelect(
        `percentile_cont(0.5) WITHIN GROUP (ORDER BY date_part('epoch', action.decided_at - action.created_at) * 1000)`,
        'median',
      )
      .groupBy('1')
      .setParameters({ starts })
      .getRawMany<{ period: number; count: number; median: number }>()

    return starts.map((start, index) => {
      const period = index + 1
      const waiting = moves.filter(({ came, went }) => came <= period && (went ?? Infinity) > period)
      const decided = decisions.find((row) => row.period === period)
      return {
        endsAt: new Date(start.getTime() + periodMs).toISOString(),
        backlog: waiting.reduce((sum, { count }) => sum + count, 0),
        decided: decided?.count ?? 0,
        medianMs: decided?.median,
      }
    })
  })
}
