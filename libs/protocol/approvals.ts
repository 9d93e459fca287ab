export type Decision = 'approved' | 'denied'

export interface Vote {
  decision: Decision
  approver: string
  /** The channel, such as `api` or `cli`. */
  via: string
  /** The relay that vouched for the approver. */
  relay?: string
  /** The action whose standing approval cast this vote. */
  standing?: string
  reason?: string
  at: string
}

export interface Approval {
  /** Names, groups or `requester`. Absent when any configured approver may decide. */
  approvers?: string[]
  quorum: number
  votes: Vote[]
  /** When more people will be asked. */
  escalatesAt?: string
  /** The most that the rule lets an approver grant as a standing approval. */
  standing?: { maxMs: number; maxUses: number; upTo: string[] }
  deliveries: Delivery[]
}

export type DeliveryKind = 'request' | 'reminder' | 'escalation' | 'wake-up'
export type DeliveryStatus = 'pending' | 'sent' | 'failed'

/** How telling one recipient went. */
export interface Delivery {
  via: string
  to?: string
  kind: DeliveryKind
  status: DeliveryStatus
  failures: number
  /** Why it last failed. */
  code?: string
  sentAt?: string
  /** When the channel next sees to it. A failed delivery without this has been given up. */
  dueAt?: string
}

export interface Edit {
  by: string
  at: string
  previousHash: string
  inputHash: string
  /** The paths that changed. */
  changed: string[]
}

/** Asks that later requests of the same kind pass without anyone being asked. */
export interface StandingRequest {
  forMs: number
  maxUses: number
  /** A ceiling for each field that the rule lists in `upTo`. */
  upTo?: Record<string, number>
}

export interface Standing {
  by: string
  expiresAt: string
  maxUses: number
  uses: number
  upTo: Record<string, number>
  revokedBy?: string
}
