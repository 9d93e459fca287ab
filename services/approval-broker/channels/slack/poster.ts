import { LRUCache } from 'lru-cache'
import type { Turn, TurnResult } from '../channel.js'
import { CALL_TIMEOUT_MS, causeOf, isOutage } from './api.js'
import { cardFor, reminderFor } from './card.js'
import { Slot, type Pacer, type Queue } from './pacer.js'
import type { Workspace } from './workspace.js'

/** A post that Slack has not shown by then is taken to have been lost. */
const DOUBT_MS = CALL_TIMEOUT_MS + 4000
const CLOCK_SKEW_MS = 300_000

const NO_RECIPIENT = ['no_address', 'not_a_member', 'users_not_found', 'user_not_found']
const NO_CARD = ['message_not_found', 'cant_update_message', 'edit_window_closed', 'channel_not_found', 'is_archived']

export interface Memo {
  channel?: string
  /** The message, once it is known to be there. */
  ts?: string
  /** When a post began whose outcome is not known. */
  postingAt?: number
  /** The queue in which the next turn has a slot. */
  slot?: Queue
}

/** Posts each card once, and keeps it up to date. */
export class Poster {
  /** Holds look-ups that are still under way too, so that a burst makes only one. */
  private readonly conversations = new LRUCache<string, Promise<string>>({ max: 10_000, ttl: 600_000 })

  constructor(
    private readonly workspace: Workspace,
    private readonly pacer: Pacer,
  ) {}

  async deliver(turn: Turn<Memo>): Promise<TurnResult<Memo>> {
    const memo: Memo = { ...turn.memo, slot: undefined }
    try {
      return { ...(await this.advance(turn, memo)), memo }
    } catch (error) {
      if (error instanceof Slot)
        return { outcome: 'progressed', againMs: error.ms, memo: { ...memo, slot: error.queue } }
      const cause = causeOf(error)
      if (!cause) throw error
      // Whatever an operator can mend, such as a token or an invitation, is tried again.
      const isFinal = (memo.ts ? NO_CARD : NO_RECIPIENT).includes(cause) || undefined
      return { outcome: 'failed', code: `slack_${cause}`, isFinal, memo }
    }
  }

  /** Notes in `memo` whatever it learns, so that a turn that gets only part of the way is not wasted. */
  private async advance(turn: Turn<Memo>, memo: Memo): Promise<TurnResult<Memo>> {
    const isReminder = turn.kind === 'reminder'
    if (memo.postingAt !== undefined) {
      const doubtMs = memo.postingAt + DOUBT_MS - Date.now()
      const since = memo.postingAt - CLOCK_SKEW_MS
      this.admit(turn, 'history')
      const search = this.workspace.findMessage(turn.key, memo.channel!, since, turn.requestMemo?.ts)
      memo.ts = await this.pacer.heed('history', search)
      if (!memo.ts && doubtMs > 0) return { outcome: 'progressed', againMs: doubtMs }
      memo.postingAt = undefined
    }
    if (!memo.ts) {
      if (!turn.isAsking) return { outcome: 'failed', code: 'slack_overtaken', isFinal: true }
      await this.post(turn, memo)
    } else if (!isReminder) {
      this.admit(turn, 'update')
      const card = { channel: memo.channel!, ts: memo.ts, ...cardFor(turn) }
      await this.pacer.heed('update', this.workspace.client.chat.update(card))
    }
    return isReminder ? { outcome: 'sent' } : { outcome: 'sent', follows: true }
  }

  /** Slack has no idempotency key. So the intent is stored first, and the message carries a key to find it by. */
  private async post(turn: Turn<Memo>, memo: Memo): Promise<void> {
    const isReminder = turn.kind === 'reminder'
    const channel = (memo.channel ??= turn.requestMemo?.channel ?? (await this.conversationFor(turn)))
    const thread = turn.requestMemo?.ts
    const content = {
      channel,
      ...(isReminder ? reminderFor(turn) : cardFor(turn)),
      metadata: { event_type: 'holdpoint_delivery', event_payload: { key: turn.key } },
      unfurl_links: false,
      unfurl_media: false,
    }
    // Nobody follows the thread of an unanswered card, so the reply is shown in the conversation too.
    const message = thread ? { ...content, thread_ts: thread, reply_broadcast: true } : content
    this.admit(turn, `post ${channel}`)
    memo.postingAt = Date.now()
    await turn.save(memo, isReminder ? undefined : { follows: true })
    turn.signal.throwIfAborted()
    try {
      memo.ts = (await this.pacer.heed(`post ${channel}`, this.workspace.client.chat.postMessage(message))).ts
      memo.postingAt = undefined
    } catch (error) {
      if (error instanceof Slot || !isOutage(causeOf(error))) memo.postingAt = undefined
      throw error
    }
  }

  private async conversationFor(turn: Turn<Memo>): Promise<string> {
    const { address, person } = turn
    if (address?.startsWith('#') === false) return address
    const key = address ?? `@${person!.slack ?? person!.email}`
    const queue = address ? 'channels' : 'people'
    let found = this.conversations.get(key)
    if (!found) {
      this.admit(turn, queue)
      found = address ? this.workspace.joined(address) : this.workspace.directTo(person!)
      this.conversations.set(key, found)
      found.catch(() => this.conversations.delete(key))
    }
    return this.pacer.heed(queue, found)
  }

  private admit(turn: Turn<Memo>, queue: Queue): void {
    this.pacer.admit(queue, turn.memo?.slot === queue)
  }
}
