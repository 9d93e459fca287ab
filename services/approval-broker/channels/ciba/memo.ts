import type { Decision } from '#protocol'

/** A push that the provider has accepted. */
export interface Push {
  authReqId: string
  sub: string
  /** Counted from before the request was sent, so never later than the provider's own deadline. */
  lapsesAt: number
  /** The pause between polls, with every `slow_down` so far. */
  intervalMs: number
  detailsHash?: string
}

export interface Memo {
  /** The request may have reached the provider, and its answer is not on record. */
  isRequesting?: true
  /** How often the provider has refused the request for its rate limit. */
  throttled?: number
  push?: Push
}

export interface Answer {
  actionId: string
  approvalId: string
  sub: string
  decision: Decision
  callId: string
}
