import { z } from 'zod'
import type { TokenSource } from '#rules'
import { scopes } from '#schemas'
import { cibaSchema } from './channels/ciba.js'
import { callback, delay } from './fields.js'

const providerUrl = cibaSchema.shape.issuer
const word = z.string().min(1)

const client = {
  issuer: providerUrl,
  tokenEndpoint: providerUrl.optional(),
  clientId: word,
  clientSecret: word,
  clientAuth: z.enum(['client_secret_post', 'client_secret_basic']).default('client_secret_post'),
  toleratedScopes: scopes.default(['openid', 'offline_access']),
  allowUnscoped: z.boolean().default(false),
  reuseMs: delay.default(60_000),
}
const target = { audience: word.optional(), resource: z.url().optional() }
const subjectToken = callback<TokenSource>().optional()
const notFromGrant = {
  path: ['subjectTokenType'],
  error: 'cannot come from a stored grant, so it needs `subjectToken`',
}

const oauthSchema = z.discriminatedUnion(
  'type',
  [
    z.strictObject({ type: z.literal('refresh'), ...client, ...target }),
    z.strictObject({ type: z.literal('client_credentials'), ...client, ...target }),
    z
      .strictObject({
        type: z.literal('token_exchange'),
        ...client,
        ...target,
        subjectToken,
        subjectTokenType: z.enum(['access_token', 'refresh_token', 'id_token', 'jwt']).default('access_token'),
      })
      .refine((it) => it.subjectToken ?? ['access_token', 'refresh_token'].includes(it.subjectTokenType), notFromGrant),
    z
      .strictObject({
        type: z.literal('token_vault'),
        ...client,
        connection: word,
        subjectToken,
        subjectTokenType: z.enum(['refresh_token', 'access_token', 'jwt']).default('refresh_token'),
      })
      .refine((it) => it.subjectToken ?? it.subjectTokenType === 'refresh_token', notFromGrant),
  ],
  'must be a function, or have the type refresh, client_credentials, token_exchange or token_vault',
)

export type OAuthSettings = z.output<typeof oauthSchema>

/** Not a union, so that a fault in an object is named by its key. */
export const connectionSchema = z.unknown().transform((value, context): TokenSource | OAuthSettings => {
  if (typeof value === 'function') return value as TokenSource
  const parsed = oauthSchema.safeParse(value)
  for (const issue of parsed.error?.issues ?? []) context.addIssue({ ...issue })
  return parsed.data ?? z.NEVER
})
