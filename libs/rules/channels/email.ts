export interface EmailConfig {
  /** `smtp://…` or `smtps://…`. */
  url: string
  from: string
}
