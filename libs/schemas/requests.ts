import { z } from 'zod'
import { actionStatuses, limits, type OperationName, type RequestOf } from '#protocol'
import { runRequestSchemas } from './runs.js'
import { tokenRequestSchemas } from './tokens.js'

/** A name that is stored in the clear, in the log and in PostgreSQL. */
export const label = z
  .string()
  .min(1)
  .max(limits.labelLength)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must not hold control characters or lone surrogates')

/** Free text, which is stored encrypted. */
export const text = z
  .string()
  .max(limits.textLength)
  .refine((value) => value.isWellFormed(), 'must not hold lone surrogates')

const uniqueId = z.string().regex(/^[\w-]{1,64}$/, 'must be 1 to 64 letters, digits, hyphens or underscores')
const milliseconds = z.int().min(0)
const present = z.unknown().refine((value) => value !== undefined, 'is required')
const actionId = label
const subAgent = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'must be up to 64 letters, digits, dots, hyphens or underscores')
const waitMs = milliseconds.max(limits.waitMs).optional()
const outcome = z.enum(['succeeded', 'failed'])
const moment = z.union(
  [z.iso.datetime({ offset: true }), z.iso.date()],
  'must be an ISO 8601 date, or a time with its zone, such as 2030-01-31T09:00:00Z (in a URL, write + as %2B)',
)
const cursor = z.string().max(16_384).optional()

/** OAuth's own grammar for a scope. */
export const scopes = z
  .string()
  .regex(/^[!#-[\]-~]{1,256}$/, 'must be one scope, with no spaces')
  .array()
  .max(50)

const digest = z.string().regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 in hex')
const count = z.int().min(0)

const actionRequest = z.strictObject({
  tool: label,
  input: present,
  user: label,
  tenant: label.optional(),
  resource: label.optional(),
  connection: label.optional(),
  scopes: scopes.optional(),
  delegation: z
    .strictObject({ chain: subAgent.array().min(1).max(16), effect: z.enum(['allow', 'ask', 'deny']), by: subAgent })
    .optional(),
  expiresInMs: milliseconds.min(1).optional(),
  idempotencyKey: label.optional(),
  supersedeKey: label.optional(),
  run: z.strictObject({ runId: label, after: actionId, attemptId: uniqueId, step: z.int().min(0) }).optional(),
  context: z.unknown().optional(),
  upload: z
    .strictObject({ uploadId: uniqueId, digest, bytes: count, storedBytes: count.min(1), entries: count.optional() })
    .optional(),
  waitMs: milliseconds.optional(),
})

const grantOwner = { connection: label, user: label, tenant: label.optional() }
const refreshToken = z
  .string()
  .max(limits.refreshTokenLength)
  .regex(/^[ -~]+$/, 'must be one line of printable ASCII')

export const voteFields = { decision: z.enum(['approved', 'denied']), reason: text.optional() }

export const requestSchemas: { [Name in OperationName]: z.ZodObject & z.ZodType<RequestOf<Name>> } = {
  prepare: actionRequest.extend({ attemptId: uniqueId.optional() }),
  check: actionRequest,
  approval: z.strictObject({
    actionId,
    ...voteFields,
    approvalId: label.optional(),
    input: z.unknown().optional(),
    standing: z
      .strictObject({
        forMs: milliseconds.min(1),
        maxUses: z.int().min(1),
        upTo: z.record(label, z.number().min(0)).optional(),
      })
      .optional(),
    approver: label.optional(),
    via: label.max(64).optional(),
  }),
  revoke: z.strictObject({ actionId }),
  cancel: z.strictObject({ actionId, reason: text.optional() }),
  resume: z.strictObject({ actionId }),
  execute: z.strictObject({
    capability: z.string().max(limits.labelLength).optional(),
    actionId: actionId.optional(),
    input: z.unknown().optional(),
    checkpointDigest: digest.optional(),
    attemptId: uniqueId,
    asRunner: z.literal(true).optional(),
  }),
  outcome: z.strictObject({
    actionId,
    attemptId: uniqueId,
    status: z.enum([...outcome.options, 'unknown']),
    reference: text.optional(),
  }),
  settle: z.strictObject({ actionId, status: outcome, reason: text.optional() }),
  putGrant: z.strictObject({ ...grantOwner, refreshToken }),
  removeGrant: z.strictObject(grantOwner),
  result: z.strictObject({ actionId, waitMs }),
  work: z.strictObject({
    tools: label.array().min(1).max(1000),
    max: z.int().min(1).max(limits.pageSize).optional(),
    waitMs,
  }),
  startUpload: z.strictObject({}),
  putChunk: z.strictObject({ uploadId: uniqueId, index: count, data: z.string().min(1) }),
  getChunk: z.strictObject({ actionId, index: count }),
  callbackSecret: z.strictObject({}),
  get: z.strictObject({ actionId, waitMs }),
  list: z.strictObject({
    status: z.enum(actionStatuses).optional(),
    agent: label.optional(),
    tool: label.optional(),
    user: label.optional(),
    tenant: label.optional(),
    resource: label.optional(),
    inputHash: z
      .string()
      .regex(/^[0-9a-f]{64}$/, 'must be 64 small hex digits')
      .optional(),
    since: moment.optional(),
    standing: z.boolean().optional(),
    cursor,
    limit: z.int().min(1).max(limits.pageSize).optional(),
  }),
  receipts: z.strictObject({ actionId }),
  proof: z.strictObject({ actionId, cursor }),
  export: z.strictObject({ cursor }),
  verify: z.strictObject({ cursor }),
  anchor: z.strictObject({}),
  key: z.strictObject({}),
  deadLetters: z.strictObject({ cursor }),
  ...tokenRequestSchemas,
  ...runRequestSchemas(label, text, uniqueId),
}

export const callSchema = z.strictObject({
  id: uniqueId,
  data: z.unknown().default({}),
  timeoutMs: milliseconds.max(limits.callTimeoutMs).optional(),
})

/** A structured CloudEvent. Extension attributes are ignored. */
export const eventSchema = z.object({
  specversion: z.literal('1.0'),
  type: z.literal('action.planned'),
  id: label,
  source: z.string().min(1),
  data: actionRequest,
})

/** The id of a call or event that may be invalid in any other way, so that its refusal can name it. */
export function idOf(item: unknown): string | null {
  const id = (item as { id?: unknown } | null)?.id
  return typeof id === 'string' && id.length <= limits.labelLength ? id : null
}
