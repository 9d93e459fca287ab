import { z } from 'zod'
import { label } from '#schemas'
import { cibaSchema } from './channels/ciba.js'
import { duration } from './fields.js'

/** A sign-out is remembered for longer than this. */
const LONGEST_SESSION_MS = 30 * 24 * 3_600_000

export const inboxSchema = z.strictObject({
  sessionTtlMs: duration.max(LONGEST_SESSION_MS).default(12 * 3_600_000),
  oidc: cibaSchema
    .pick({ issuer: true, clientId: true, clientSecret: true })
    .extend({ name: label.default('single sign-on') })
    .optional(),
  proxies: z.int().min(0).max(10).default(0),
})
