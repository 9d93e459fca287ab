import { z } from 'zod'

export const slackSchema = z.strictObject({ botToken: z.string().min(1), channel: z.string().min(1).optional() })

/** Whether `to` names a place in Slack, and so not a person or group. */
export function isSlackAddress(to: string): boolean {
  return /^(#\S+|[CG][A-Z0-9]{8,})$/.test(to)
}
