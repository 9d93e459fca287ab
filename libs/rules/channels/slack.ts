export interface SlackConfig {
  /** The app's bot token, `xoxb-…`. */
  botToken: string
  /** An app-level token, `xapp-…`, to hear clicks by Socket Mode. Give either this or `signingSecret`. */
  appToken?: string
  /** The app's signing secret, to hear clicks by HTTP at `/slack/events`. */
  signingSecret?: string
  /** Where the broker listens for HTTP. Default `127.0.0.1`. */
  host?: string
  /** Default 3030. */
  port?: number
  /** Where cards go when a rule does not say. Without it, each approver gets a direct message. */
  channel?: string
  /** Default `https://slack.com/api/`. GovSlack's is `https://slack-gov.com/api/`. */
  apiUrl?: string
  /** How fast each broker posts to one conversation. Its other calls keep in proportion. Default 1, Slack's limit. */
  messagesPerSecond?: number
}
