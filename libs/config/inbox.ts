import { z } from 'zod'
import { duration } from './fields.js'

export const inboxSchema = z.strictObject({ sessionTtlMs: duration.default(12 * 3_600_000) })
