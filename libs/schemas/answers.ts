import { z } from 'zod'
import { actionStatuses, closedStatuses, type AnswerOf, type Json, type OperationName } from '#protocol'
import { runAnswerSchemas } from './runs.js'
import { tokenAnswerSchemas } from './tokens.js'

// These describe answers for the OpenAPI document. The compiler holds them to the SDK's types.

const string = z.string()
const optional = string.optional()
const time = z.iso.datetime()
const json = z.unknown() as z.ZodType<Json>
const ending = { by: optional, code: optional, reason: optional, repeats: optional, supersededBy: optional }
const target = { tool: string, user: string, tenant: optional, resource: optional }
const credential = { connection: optional, scopes: string.array().optional() }
const hosted = z.literal(true).optional()
const seal = { format: z.int(), keyId: string, signature: string }

const policy = z.object({
  effect: z.enum(['allow', 'ask', 'deny']),
  rule: z.int().optional(),
  reason: optional,
  code: z.enum(['policy_failed', 'authorizer_denied', 'authorizer_failed']).optional(),
  policyVersion: string,
})

const delivery = z.object({
  via: string,
  to: optional,
  kind: z.enum(['request', 'reminder', 'escalation', 'wake-up']),
  status: z.enum(['pending', 'sent', 'failed']),
  failures: z.int(),
  code: optional,
  sentAt: time.optional(),
  dueAt: time.optional(),
})

const approval = z.object({
  approvers: string.array().optional(),
  quorum: z.int(),
  votes: z
    .object({
      decision: z.enum(['approved', 'denied']),
      approver: string,
      via: string,
      relay: optional,
      standing: optional,
      reason: optional,
      at: time,
    })
    .array(),
  escalatesAt: time.optional(),
  standing: z.object({ maxMs: z.int(), maxUses: z.int(), upTo: string.array() }).optional(),
  deliveries: delivery.array(),
})

const edits = z
  .object({ by: string, at: time, previousHash: string, inputHash: string, changed: string.array() })
  .array()
  .optional()
const standing = z.object({
  by: string,
  expiresAt: time,
  maxUses: z.int(),
  uses: z.int(),
  upTo: z.record(string, z.number()),
  revokedBy: optional,
})

const action = z.object({
  actionId: string,
  status: z.enum(actionStatuses),
  agent: string,
  chain: string.array().optional(),
  ...target,
  ...credential,
  hosted,
  runId: optional,
  observed: z
    .object({
      effect: policy.shape.effect,
      rule: z.int().optional(),
      shape: z.record(string, z.union([string, z.number()])),
    })
    .optional(),
  inputHash: string,
  suppliedHash: optional,
  recorded: z.record(string, json).optional(),
  checkpoint: z
    .object({ digest: string, bytes: z.int(), storedBytes: z.int(), entries: z.int().optional() })
    .optional(),
  createdAt: time,
  updatedAt: time,
  expiresAt: time,
  policy,
  approvalId: optional,
  approval: approval.optional(),
  callback: delivery.optional(),
  edits,
  standing: standing.optional(),
  ...ending,
  reference: optional,
  summary: optional,
  input: json.optional(),
  context: json.optional(),
})

const execution = z.object({
  actionId: string,
  attemptId: string,
  ...target,
  input: json,
  token: optional,
  context: json.optional(),
  edits,
})

const prepared = z.discriminatedUnion('status', [
  z.object({ status: z.literal('ready'), actionId: string, capability: string, capabilityExpiresAt: time, action }),
  z.object({
    status: z.literal('pending_approval'),
    actionId: string,
    approvalId: string,
    expiresAt: time,
    reason: optional,
  }),
  z.object({
    status: z.enum(closedStatuses),
    hosted,
    actionId: string,
    ...ending,
    reference: optional,
    context: json.optional(),
    execution: execution.optional(),
  }),
])

const receipt = z.object({
  seq: z.int(),
  stream: string,
  type: string,
  at: time,
  actionId: string,
  data: z.record(string, json),
  hash: string,
  seal: z.object(seal).optional(),
})

const verification = z.union([
  z.object({
    ok: z.literal(true),
    receipts: z.int(),
    streams: z.object({ stream: string, receipts: z.int(), hash: string }).array(),
  }),
  z.object({ ok: z.literal(false), stream: optional, firstBadSeq: z.int(), reason: string }),
])

const deadLetter = z.object({ agent: string, at: time, code: string, message: string, event: string })

const grantOwner = z.object({ connection: string, user: string, tenant: optional })

export const answerSchemas: { [Name in OperationName]: z.ZodType<AnswerOf<Name>> } = {
  prepare: prepared,
  check: policy.extend({
    approvers: string.array().optional(),
    quorum: z.int().optional(),
    context: z
      .object({ ...target, ...credential, agent: string, chain: string.array(), input: z.unknown() })
      .optional(),
  }),
  approval: action,
  revoke: action,
  cancel: action,
  resume: prepared,
  execute: execution,
  outcome: z.object({ actionId: string, status: z.enum(['succeeded', 'failed', 'unknown']) }),
  result: action.extend({ result: json.optional() }),
  work: z.object({ actionIds: string.array() }),
  startUpload: z.object({ uploadId: string, maxBytes: z.int(), chunkBytes: z.int() }),
  putChunk: z.object({ bytes: z.int() }),
  getChunk: z.object({ data: string }),
  callbackSecret: z.object({ secret: string }),
  settle: action,
  putGrant: grantOwner,
  removeGrant: grantOwner.extend({ removed: z.boolean() }),
  get: action,
  list: z.object({ items: action.array(), nextCursor: string.nullable() }),
  receipts: z.object({ items: receipt.array() }),
  proof: z.object({ lines: string, cursor: string, more: z.boolean() }),
  export: z.object({ lines: string, cursor: string, more: z.boolean() }),
  verify: z.object({ cursor: string, result: verification.optional() }),
  anchor: z.object({ tips: z.object({ stream: string, seq: z.int(), hash: string, ...seal }).array() }),
  key: z.object({ publicKey: string }),
  deadLetters: z.object({ items: deadLetter.array(), nextCursor: string.nullable() }),
  ...tokenAnswerSchemas,
  ...runAnswerSchemas(approval.shape.votes),
}

/** RFC 9457, with the error's code and details as extensions. */
export const problemSchema = z.object({
  title: string,
  status: z.int(),
  detail: string,
  code: string,
  actionId: optional,
  approvalId: optional,
  actionStatus: z.enum(actionStatuses).optional(),
  by: optional,
  reason: optional,
  issues: z.object({ path: string, message: string }).array().optional(),
})
