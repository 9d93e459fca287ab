import type { CibaConfig } from './channels/ciba.js'
import type { EmailConfig } from './channels/email.js'
import type { SlackConfig } from './channels/slack.js'

export interface ChannelsConfig {
  slack?: SlackConfig
  email?: EmailConfig
  ciba?: CibaConfig
}

export type ChannelName = keyof ChannelsConfig

/** How a person is reached, and recognised. */
export interface Contact {
  email?: string
  /** Their Slack user id, such as `U024BE7LH`. Without it, they are matched by email. */
  slack?: string
  /** Their `sub` at the identity provider. */
  auth0?: string
}

export type DirectoryEntry = { [Field in keyof Contact]?: string | null } & { groups?: string[] | null }

/** Finds someone who is not among `approvers`, by the name that agents use for them. */
export type Directory = (who: {
  user: string
  tenant?: string
}) => DirectoryEntry | null | undefined | Promise<DirectoryEntry | null | undefined>

export interface Notify {
  via: ChannelName
  /** Names, groups or `'requester'`; or a Slack channel, or an email address. Default: the rule's approvers. */
  to?: string | string[]
  afterMs?: number
}

export interface Escalate {
  afterMs: number
  /** Who is then told, and may also decide. */
  approvers: string[]
  /** How they are told. Default: every configured channel. */
  notify?: Omit<Notify, 'afterMs'>[]
}

/** What an approver may grant for later requests by the same agent, for the same user, tenant and resource. */
export interface StandingTerms {
  maxMs: number
  maxUses: number
  /** Numeric fields on which the approver sets a ceiling. */
  upTo?: string[]
  /** Fields that may have any value. Every field in neither list must equal the approved input's. */
  vary?: string[]
}

/** What an ask does about its people. */
export interface AskingOptions {
  /** Names, groups, or `'requester'`. Without it, any configured approver may decide. */
  approvers?: string[]
  /** How many different people must approve. Default 1. */
  quorum?: number
  /** Default: every configured channel. */
  notify?: Notify[]
  /** One reminder, this long after each request went out. */
  remindAfterMs?: number
  escalate?: Escalate
  standing?: StandingTerms
}
