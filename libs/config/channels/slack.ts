import { z } from 'zod'

/** Whether `to` names a place in Slack, and so not a person or group. */
export function isSlackAddress(to: string): boolean {
  return /^(#\S+|[CG][A-Z0-9]{8,})$/.test(to)
}

function keepsTokensPrivate(url: string): boolean {
  return URL.canParse(url) && /^(https:\/\/[^@]+|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/.*)?)$/.test(url)
}

export const slackSchema = z
  .strictObject({
    botToken: z.string().regex(/^xoxb-[\w-]+$/, 'must be a bot token, which begins with xoxb-'),
    appToken: z
      .string()
      .regex(/^xapp-[\w-]+$/, 'must be an app-level token, which begins with xapp-')
      .optional(),
    signingSecret: z.string().regex(/^\S+$/, 'must not be empty or hold white space').optional(),
    host: z.string().min(1).default('127.0.0.1'),
    port: z.int().min(1).max(65_535).default(3030),
    channel: z.string().refine(isSlackAddress, 'must be a #name, or an id such as C024BE91L').optional(),
    apiUrl: z
      .string()
      .refine(keepsTokensPrivate, 'must be an https URL, or an http URL on this machine')
      .default('https://slack.com/api/'),
    messagesPerSecond: z.number().min(0.01).max(10_000).default(1),
  })
  .refine(
    ({ appToken, signingSecret }) => (appToken === undefined) !== (signingSecret === undefined),
    'needs either appToken (for Socket Mode) or signingSecret (for HTTP), and not both',
  )
