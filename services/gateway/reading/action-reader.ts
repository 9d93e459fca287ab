import { Injectable } from '@nestjs/common'
import { z } from 'zod'
import type { ActionState, Viewer } from '#lifecycle'
import {
  clip,
  HoldpointError,
  streamOf,
  type Action,
  type ActionFilter,
  type Page,
  type Principal,
  type Receipt,
} from '#protocol'
import { ActionList, Database, type ListQuery } from '#read-model'
import { linesOf } from '#receipts'
import { label } from '#schemas'
import { LedgerClient, LogReader, Presenter, ReviewCopies, Runtime, type PublicCall } from '#service'
import { MAX_PAGE_LENGTH, readCursor, writeCursor } from './cursor.js'
import { receiptsAmong } from './log-pages.js'

const DEFAULT_PAGE_SIZE = 50
const PREVIEW_LENGTH = 120

export const listCursor = z.object({
  createdAt: z.iso.datetime().refine((time) => Date.parse(time) >= 0),
  actionId: label,
})

@Injectable()
export class ActionReader {
  private readonly actions: ActionList

  constructor(
    private readonly runtime: Runtime,
    private readonly copies: ReviewCopies,
    private readonly ledger: LedgerClient,
    private readonly log: LogReader,
    private readonly presenter: Presenter,
    database: Database,
  ) {
    this.actions = new ActionList(database)
  }

  /** One action comes from its ledger, which is never behind. */
  async get({ sender, data: { actionId, waitMs }, deadline }: PublicCall<'get'>): Promise<Action> {
    const viewer = this.runtime.viewerOf(sender)
    const { action } = await this.ledger.send({ type: 'read', actionId, viewer, waitMs }, deadline + (waitMs ?? 0))
    const context = sender.role === 'agent' ? this.presenter.context(action) : undefined
    return { ...this.presenter.action(action), ...(await this.review(sender, action)), context }
  }

  list({ sender, data, deadline }: PublicCall<'list'>): Promise<Page<Action>> {
    return this.page(this.runtime.viewerOf(sender), data, deadline)
  }

  async page(
    viewer: Viewer,
    { cursor, limit = DEFAULT_PAGE_SIZE, ...filter }: ActionFilter & Pick<ListQuery, 'search' | 'awaiting'>,
    deadline: number,
  ): Promise<Page<Action>> {
    const after = readCursor(cursor, listCursor)
    await this.ledger.syncAll(deadline)
    const found = await this.actions.find({ ...filter, viewer, after, limit: limit + 1 })
    const page = await Promise.all(
      found.slice(0, limit).map(async (action) => {
        const { summary } = await this.review(viewer, action).catch((error: unknown) => {
          // One bad copy must not hide the other actions. Getting this one says what is wrong with it.
          if (error instanceof HoldpointError && error.code === 'input_unavailable') return { summary: undefined }
          throw error
        })
        return { ...this.presenter.action(action), summary }
      }),
    )
    let length = 0
    const items = page.filter((item) => length < MAX_PAGE_LENGTH && (length += JSON.stringify(item).length))
    const last = items.at(-1)
    return { items, nextCursor: last && found.length > items.length ? writeCursor(listCursor.parse(last)) : null }
  }

  async receipts({ sender, data: { actionId }, deadline }: PublicCall<'receipts'>): Promise<{ items: Receipt[] }> {
    const { commits } = await this.ledger.send(
      { type: 'read', actionId, viewer: this.runtime.viewerOf(sender) },
      deadline,
    )
    const items: Receipt[] = []
    for (const commit of commits!) {
      items.push(...receiptsAmong(linesOf(await this.log.commit(streamOf(actionId), commit)), actionId))
    }
    return { items }
  }

  /** An auditor checks what was decided, and has no need of the arguments. */
  async review(sender: Principal, action: ActionState): Promise<Pick<Action, 'input' | 'summary'>> {
    const copy = sender.role === 'auditor' ? undefined : await this.copies.read(action)
    return copy ? { input: copy.input, summary: copy.summary ?? clip(copy.json, PREVIEW_LENGTH) } : {}
  }
}
