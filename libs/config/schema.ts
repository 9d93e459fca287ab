import type { StandardSchemaV1 } from '@standard-schema/spec'
import { z } from 'zod'
import type {
  Authorizer,
  Budget,
  Directory,
  HoldpointConfig,
  HostedTool,
  Rule,
  RuleDefinition,
  ToolConfig,
} from '#rules'
import { label, scopes, text } from '#schemas'
import { cibaSchema } from './channels/ciba.js'
import { emailSchema } from './channels/email.js'
import { slackSchema } from './channels/slack.js'
import { connectionSchema } from './connections.js'
import { callback, delay, duration, emailAddress } from './fields.js'
import { inboxSchema } from './inbox.js'

const effect = z.enum(['allow', 'ask', 'deny'])

const standardSchema = z.custom<StandardSchemaV1>(
  (value) => typeof (value as Partial<StandardSchemaV1> | null)?.['~standard']?.validate === 'function',
  'must be a Standard Schema, such as a zod, Valibot or ArkType schema',
)

const agentName = z
  .string()
  .regex(/^[A-Za-z0-9][\w-]{0,63}$/, 'an agent is named with up to 64 letters, digits, - and _')
const streamName = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,31}$/, 'a stream is named with up to 32 small letters, digits and -')
const approverOrGroup = label
  .max(128)
  .refine((name) => !/^(\*|requester(:.*)?)$/.test(name), '"*" and "requester" are reserved names')

// `when`, `approvers` and `quorum` may be left out, but not be `undefined`: a misspelt import must not widen a rule.
const ruleFields = {
  tool: label,
  when: callback<RuleDefinition['when']>().exactOptional(),
  reason: text.optional(),
  options: z.never('must be an object, such as { when: … }').optional(),
}
const route = z.strictObject({
  via: z.enum(['slack', 'email', 'ciba']),
  to: z.union([label, label.array().min(1)]).exactOptional(),
})
const askingFields = {
  approvers: label.array().min(1).exactOptional(),
  quorum: z.int().min(1).max(20).exactOptional(),
  notify: route.extend({ afterMs: delay.optional() }).array().optional(),
  remindAfterMs: duration.optional(),
  escalate: z
    .strictObject({ afterMs: duration, approvers: label.array().min(1), notify: route.array().optional() })
    .optional(),
  standing: z
    .strictObject({
      maxMs: duration,
      maxUses: z.int().min(1).max(500),
      upTo: label.array().optional(),
      vary: label.array().optional(),
    })
    .optional(),
}
const metering = { per: z.enum(['user', 'tenant', 'agent']).optional(), windowMs: duration.optional() }
const meterFields = {
  ...metering,
  maxCalls: z.int().min(0).exactOptional(),
  budget: z
    .strictObject({ limit: z.number().min(0), amount: callback<Budget<unknown>['amount']>(), ...metering })
    .exactOptional(),
  meter: label.optional(),
}
const rule = callback<Rule>('must be made by allow(), ask() or deny()')
  .transform((define): unknown => define())
  .pipe(
    z.discriminatedUnion('effect', [
      z.strictObject({ effect: z.literal('deny'), ...ruleFields }),
      z
        .strictObject({ effect: z.literal('allow'), ...ruleFields, ...askingFields, ...meterFields })
        .omit({ standing: true }),
      z.strictObject({
        effect: z.literal('ask'),
        ...ruleFields,
        ...askingFields,
      }),
    ]),
  )

const tool = z.strictObject({
  input: standardSchema.optional(),
  summary: callback<ToolConfig['summary']>().optional(),
  redact: label.array().optional(),
  record: label.array().optional(),
  reviewCopy: z.boolean().optional(),
  connection: label.optional(),
  scopes: scopes.min(1).optional(),
  execute: callback<HostedTool<unknown>>().exactOptional(),
  timeoutMs: duration.max(3_600_000).optional(),
  concurrency: z.int().min(1).max(1000).optional(),
  idempotent: z.boolean().optional(),
  executionTtlMs: duration.optional(),
})

const webhook = z.strictObject({
  url: z.url({ protocol: /^https?$/ }).refine((url) => !/\/\/[^/]*@/.test(url), 'must not hold a user or a password'),
  secret: z
    .string()
    .regex(
      /^whsec_(?=.{32,88}$)([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
      'must be whsec_ and then 24 to 64 bytes in base64; try whsec_$(openssl rand -base64 32)',
    ),
})

const policyTest = z.strictObject({
  name: z.string().optional(),
  tool: label,
  input: z.unknown(),
  user: label.optional(),
  tenant: label.optional(),
  resource: label.optional(),
  agent: label.optional(),
  expect: z.enum([...effect.options, 'invalid']),
})

export const configSchema = z.strictObject({
  agents: z.record(
    agentName,
    z.strictObject({
      stream: streamName.default('main'),
      users: label.array().optional(),
      callback: webhook.optional(),
      observe: z.boolean().optional(),
    }),
  ),
  approvers: z
    .record(
      approverOrGroup,
      z.strictObject({
        email: emailAddress.optional(),
        slack: z
          .string()
          .regex(/^[UW][A-Z0-9]+$/, 'must be a Slack user id, such as U024BE7LH')
          .optional(),
        auth0: label.optional(),
        groups: approverOrGroup.array().default([]),
        tenants: label.array().optional(),
      }),
    )
    .default({}),
  tools: z.record(label, tool).default({}),
  policy: z.strictObject({
    rules: rule.array(),
    fallback: effect.default('deny'),
    tests: policyTest.array().default([]),
  }),
  connections: z.record(label, connectionSchema).default({}),
  credentialTimeoutMs: duration.max(60_000).default(5000),
  production: z.boolean().default(false),
  directory: callback<Directory>().optional(),
  channels: z
    .strictObject({ slack: slackSchema.optional(), email: emailSchema.optional(), ciba: cibaSchema.optional() })
    .default({}),
  anchors: z
    .strictObject({
      file: z.string().min(1).optional(),
      webhook: webhook.optional(),
      everyMs: duration
        .min(1000)
        .max(24 * 3_600_000)
        .default(5 * 60_000),
    })
    .refine(({ file, webhook }) => file ?? webhook, 'needs a file, a webhook or both')
    .optional(),
  inbox: inboxSchema.prefault({}),
  publicUrl: z
    .url({ protocol: /^https?$/ })
    .refine((url) => /^https?:\/\/[^/?#@]+\/?$/i.test(url), 'must be an origin, such as https://gate.example.com')
    .transform((url) => new URL(url).origin)
    .optional(),
  denialCooldownMs: delay.default(10 * 60_000),
  authorizer: callback<Authorizer>().optional(),
  onApprovalRequest: callback<HoldpointConfig['onApprovalRequest']>().optional(),
  actionTtlMs: duration.default(24 * 3_600_000),
  capabilityTtlMs: duration.default(5 * 60_000),
  executionTtlMs: duration.default(15 * 60_000),
  retentionMs: duration.min(3_600_000, 'must be at least an hour').optional(),
  checkpointMaxBytes: z
    .int()
    .min(1)
    .default(2 * 1024 ** 3),
  policyTimeoutMs: duration.max(60_000).default(3000),
})

export type Settings = z.output<typeof configSchema>
export type ToolSettings = z.output<typeof tool>
