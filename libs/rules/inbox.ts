export interface InboxConfig {
  /** How long a sign-in lasts. Default 12 hours. */
  sessionTtlMs?: number
}
