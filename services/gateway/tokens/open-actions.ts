import { Injectable } from '@nestjs/common'
import { z } from 'zod'
import { limits, openStatuses, type Action, type Cancellations, type TokenClaims, type TokenEntry } from '#protocol'
import { ActionList, Database } from '#read-model'
import { LedgerClient } from '#service'
import { Callers } from '../http/callers.js'
import { listCursor } from '../reading/action-reader.js'
import { readCursor, writeCursor } from '../reading/cursor.js'

const placeSchema = z.object({ status: z.int().min(0).lt(openStatuses.length), after: listCursor.optional() })

/** Cancels the open actions that a token planned, as the operator who revoked it. */
@Injectable()
export class OpenActions {
  private readonly actions: ActionList

  constructor(
    private readonly callers: Callers,
    private readonly ledger: LedgerClient,
    database: Database,
  ) {
    this.actions = new ActionList(database)
  }

  /**
   * Looks at about one page of them. The statuses are in the order that an action passes through them, so one that is
   * approved meanwhile is met again.
   */
  async cancel(
    token: TokenEntry,
    by: TokenClaims,
    cursor: string | undefined,
    deadline: number,
  ): Promise<Cancellations> {
    const result: Cancellations = { cancelled: [], unattributed: [], nextCursor: null }
    const start = readCursor(cursor, placeSchema) ?? { status: 0 }
    if (token.role !== undefined && token.role !== 'agent') return result
    for (let { status, after } = start; status < openStatuses.length; status++, after = undefined) {
      await this.ledger.syncAll(deadline)
      const query = { viewer: by, status: openStatuses[status], agent: token.name, tenant: token.tenant }
      const found = await this.actions.find({ ...query, after, limit: limits.pageSize })
      await Promise.all(
        found.map(async ({ actionId, plan: { tokenId } }) => {
          if (tokenId === token.tokenId && (await this.cancelOne(actionId, tokenId, by)))
            result.cancelled.push(actionId)
          // Only an agent's token that is bound to no tenant can use the subjects that name none.
          if (tokenId === undefined && token.role && token.tenant === undefined) result.unattributed.push(actionId)
        }),
      )
      if (found.length === limits.pageSize)
        return { ...result, nextCursor: writeCursor({ status, after: listCursor.parse(found.at(-1)) }) }
    }
    return result
  }

  private async cancelOne(actionId: string, tokenId: string, by: TokenClaims): Promise<boolean> {
    const data = { actionId, reason: `The token ${tokenId} was revoked` }
    return ((await this.callers.call(by, 'cancel', { data })) as Action).status === 'cancelled'
  }
}
