import { z } from 'zod'
import { label } from '#schemas'
import { duration } from './fields.js'

/** A sign-out is remembered for longer than this. */
const LONGEST_SESSION_MS = 30 * 24 * 3_600_000

const issuer = z
  .url({ protocol: /^https?$/ })
  .regex(
    /^(https:|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/|$))/i,
    'must use https, unless it is on loopback',
  )

export const inboxSchema = z.strictObject({
  sessionTtlMs: duration.max(LONGEST_SESSION_MS).default(12 * 3_600_000),
  oidc: z
    .strictObject({
      issuer,
      clientId: z.string().min(1),
      clientSecret: z.string().min(1),
      name: label.default('single sign-on'),
    })
    .optional(),
  proxies: z.int().min(0).max(10).default(0),
})
