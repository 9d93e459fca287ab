import { z } from 'zod'
import { isLoopback } from './email.js'

/** Asked for a longer life than this, Auth0 sends an email instead of a push. */
const MAX_PUSH_TTL_MS = 300_000

function isSafeIssuer(issuer: string): boolean {
  const url = new URL(issuer)
  return url.protocol === 'https:' || isLoopback(url)
}

export const cibaSchema = z.strictObject({
  issuer: z
    .url({ protocol: /^https?$/, abort: true })
    .refine(isSafeIssuer, 'must be https, unless the provider runs on this machine'),
  clientId: z.string().min(1),
  clientSecret: z.string().min(1),
  provider: z.enum(['auth0', 'standard']).default('auth0'),
  audience: z.string().min(1).optional(),
  detailsType: z
    .union([z.string().min(1).max(255), z.literal(false)])
    .default('urn:auth0:schemas:authorization-details:v1:holdpoint'),
  pushTtlMs: z.int().min(5000).max(MAX_PUSH_TTL_MS).default(MAX_PUSH_TTL_MS),
})
