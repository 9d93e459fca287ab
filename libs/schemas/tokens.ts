import { z } from 'zod'
import { roles, TOKEN_ID } from '#protocol'

const cursor = z.string().max(1024).optional()

export const tokenRequestSchemas = {
  listTokens: z.strictObject({ cursor }),
  revokeToken: z.strictObject({
    tokenId: z.string().regex(TOKEN_ID, "must be a token's id: 12 small hex digits"),
    force: z.boolean().optional(),
    cancelOpen: z.boolean().optional(),
    cursor,
  }),
}

const [optional, time] = [z.string().optional(), z.iso.datetime().optional()]
const ids = z.string().array()
const nextCursor = z.string().nullable()

const token = z.object({
  tokenId: z.string(),
  role: z.enum(roles).optional(),
  name: optional,
  tenant: optional,
  issuedAt: time,
  firstUsedAt: time,
  revokedAt: time,
  revokedBy: optional,
})

export const tokenAnswerSchemas = {
  listTokens: z.object({ items: token.array(), nextCursor }),
  revokeToken: z.object({ token, cancelled: ids, unattributed: ids, nextCursor }),
}
