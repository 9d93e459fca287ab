export interface EmailConfig {
  /** `smtp://user:password@host:587` (STARTTLS) or `smtps://user:password@host:465`. */
  url: string
  /** `gate@example.com` or `Holdpoint <gate@example.com>`. */
  from: string
}
