import { Column, Entity, PrimaryColumn } from 'typeorm'

/** One action. `state` is the truth and carries the MAC; the other columns are copies of it, for queries. */
@Entity('holdpoint_actions')
export class ActionRow {
  @PrimaryColumn('text') id!: string
  @Column('text') stream!: string
  @Column('text') status!: string
  @Column('text') agent!: string
  @Column('text') tool!: string
  @Column('text') requester!: string
  @Column('text', { nullable: true }) tenant!: string | null
  @Column('text', { nullable: true }) resource!: string | null
  @Column('text', { name: 'asked_hash' }) askedHash!: string
  @Column('text', { nullable: true }) reason!: string | null
  @Column('text', { name: 'approval_id', nullable: true }) approvalId!: string | null
  @Column('text', { array: true, nullable: true }) audience!: string[] | null
  /** Those of the audience who have no vote to give: the requester, and whoever has voted. */
  @Column('text', { array: true, nullable: true }) barred!: string[] | null
  @Column('timestamptz', { name: 'created_at' }) createdAt!: Date
  @Column('timestamptz', { name: 'due_at', nullable: true }) dueAt!: Date | null
  /** Only while it is pending. */
  @Column('timestamptz', { name: 'expires_at', nullable: true }) expiresAt!: Date | null
  /** When people resolved its approval. */
  @Column('timestamptz', { name: 'decided_at', nullable: true }) decidedAt!: Date | null
  @Column('timestamptz', { name: 'stands_until', nullable: true }) standsUntil!: Date | null
  /** Since when it has awaited a worker, if it does. */
  @Column('timestamptz', { name: 'ready_at', nullable: true }) readyAt!: Date | null
  @Column('text', { name: 'run_id', nullable: true }) runId!: string | null
  /** The batch that holds the review copy, for as long as the action needs it. */
  @Column('bigint', { name: 'copy_batch', nullable: true }) copyBatch!: string | null
  @Column('text') state!: string
  @Column('text') mac!: string
}

/** One index entry of the lifecycle. */
@Entity('holdpoint_entries')
export class EntryRow {
  @PrimaryColumn('text') id!: string
  @Column('text') stream!: string
  @Column('text') state!: string
  @Column('text') mac!: string
}

/** When an action next has work due in one lane, such as a channel. */
@Entity('holdpoint_jobs')
export class JobRow {
  @PrimaryColumn('text', { name: 'action_id' }) actionId!: string
  @PrimaryColumn('text') lane!: string
  @Column('text') stream!: string
  @Column('timestamptz', { name: 'due_at' }) dueAt!: Date
}

/** How far into one stream's log the actions table reaches. */
@Entity('holdpoint_positions')
export class PositionRow {
  @PrimaryColumn('text') stream!: string
  @Column('bigint', { name: 'commit_seq' }) commitSeq!: string
  @Column('bigint', { name: 'receipt_seq' }) receiptSeq!: string
  @Column('text') hash!: string
  @Column('text') mac!: string
}

/** Actions and index entries as one table, for SQL. */
export const STORED =
  '(SELECT id, state, mac FROM holdpoint_actions UNION ALL SELECT id, state, mac FROM holdpoint_entries) AS stored'
