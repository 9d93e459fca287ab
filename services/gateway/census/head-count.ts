import { setTimeout as sleep } from 'node:timers/promises'
import type { ActionStatus } from '#protocol'
import type { Backlog, Mark } from '#read-model'

const PAGE = 5000
/** So a long count takes a fiftieth of one database session, which is all that the embedded PostgreSQL has. */
const REST_FACTOR = 49
const LONGEST_REST_MS = 2000

/** Counts the actions in one status. Up to a page, a scrape waits for it; more are counted behind the scrapes, slowly. */
export class HeadCount {
  private total = 0
  private isCounting = false

  constructor(
    private readonly backlog: Pick<Backlog, 'count'>,
    readonly status: ActionStatus,
  ) {}

  async read(): Promise<number> {
    const { count, next } = await this.backlog.count(this.status, PAGE)
    this.total = next ? Math.max(this.total, count) : count
    // A count that fails is begun again at the next scrape, which also reports that the database is down.
    if (next && !this.isCounting) this.countOn(next).catch(() => undefined)
    return this.total
  }

  private async countOn(first: Mark): Promise<void> {
    this.isCounting = true
    try {
      let counted = PAGE
      for (let mark: Mark | undefined = first, tookMs = 0; mark;) {
        await sleep(Math.min(tookMs * REST_FACTOR, LONGEST_REST_MS), undefined, { ref: false })
        const beganAt = performance.now()
        const { count, next } = await this.backlog.count(this.status, PAGE, mark)
        tookMs = performance.now() - beganAt
        counted += count
        mark = next
        this.total = Math.max(this.total, counted)
      }
      this.total = counted
    } finally {
      this.isCounting = false
    }
  }
}
