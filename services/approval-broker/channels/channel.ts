import type { Logger } from 'pino'
import type { Config, KnownPerson } from '#config'
import type { Action, DeliveryKind } from '#protocol'
import type { Review } from '#review'
import type { AuthenticatedVote } from '../voting/ballot-box.js'

/**
 * One turn of one delivery: telling one recipient about one approval. No other replica has a turn at the same delivery
 * meanwhile. A turn that is cut short, by a crash or a timeout, is simply given again.
 */
export interface Turn<Memo> {
  /** The same at every turn of this delivery, and at no other's. */
  key: string
  /** Tells this action from an earlier one with its id, which was pruned or lost. Usually empty. */
  life: string
  kind: DeliveryKind
  /** The action as it stands now, with its input and summary unmasked. Only `review` may be sent out. */
  action: Action
  /** The approval that this delivery asks about, which a vote must name. After an edit it is not the action's. */
  approvalId: string
  /** False when there is nothing left for this recipient to decide, and the turn is only to bring a card up to date. */
  isAsking: boolean
  /** Absent once the action has ended, and for a tool with `reviewCopy: false`. */
  review?: Review
  /** The page that shows the whole action. */
  reviewUrl: string
  /** The recipient: a person, or an address such as a Slack channel or a mailing list. */
  person?: KnownPerson
  address?: string
  /** What an earlier turn saved. */
  memo?: Memo
  /** For a reminder, what the request's delivery saved. */
  requestMemo?: Memo
  /** Aborts when the turn's time is up, or another replica may have taken it. */
  signal: AbortSignal
  /** Stores a memo durably, now: for use before a step that must not be repeated blindly. */
  save(memo: Memo, options?: { follows?: true }): Promise<void>
}

/**
 * How a turn went. A memo replaces the one before, and is stored encrypted.
 * - `sent`: the recipient has it. With `follows`, there is another turn whenever the action moves on.
 * - `progressed`: nothing new was sent, as when waiting out a rate limit or polling.
 * - `failed`: retried after `againMs` or else with back-off, unless `isFinal`. `code` is stored in the clear, and shown.
 *
 * `againMs` asks for another turn after that long, if the recipient then still has something to decide or a card is
 * out of date.
 */
export type TurnResult<Memo> = { memo?: Memo; againMs?: number } & (
  { outcome: 'sent'; follows?: true } | { outcome: 'progressed' } | { outcome: 'failed'; code: string; isFinal?: true }
)

export interface ChannelContext {
  config: Config
  log: Logger
  /** Resolves once the answer is on disk, encrypted. It then comes to `Channel.settle`, on any replica. */
  store(answer: unknown): Promise<void>
  /** Throws a `HoldpointError` whose message is fit for the voter. If `isTransient` says so, try again later. */
  cast(vote: Omit<AuthenticatedVote, 'via'>): Promise<Action>
}

/** A channel tells people, authenticates them and passes on their votes. Whether a vote counts is not its business. */
export interface Channel<Memo = unknown, Answer = unknown> {
  /** If it throws, the turn has failed, and is retried with back-off. */
  deliver(turn: Turn<Memo>): Promise<TurnResult<Memo>>
  /** Begins to listen for answers. If it throws, it is called again after a while; deliveries do not wait for it. */
  start?(): Promise<void>
  stop?(): Promise<void>
  /** Deals with a stored answer. If it throws, the answer comes again; it may come again anyway. */
  settle?(answer: Answer): Promise<void>
  /** Sends a code for signing in to the inbox. */
  sendCode?(to: string, code: string): Promise<void>
}

/** One thing that `holdpoint doctor` checked. A failure's `detail` names the cause, and what to do. */
export interface Diagnosis {
  check: string
  ok: boolean
  detail: string
}

/** What each channel's `index.ts` exports. */
export interface ChannelModule {
  createChannel(context: ChannelContext): Channel
  /** Checks the channel's settings against the real service, and sends nothing to anyone. */
  diagnose(config: Config): Promise<Diagnosis[]>
}
