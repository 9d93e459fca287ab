export interface SlackConfig {
  botToken: string
  /** Where cards go when a rule does not say. Without it, each approver gets a direct message. */
  channel?: string
}
