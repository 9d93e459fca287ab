import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Action, Decision, DeliveryKind, Effect, Json } from '#protocol'
import type { ConnectionConfig } from './connections.js'
import type { HostedOptions } from './hosted.js'
import type { MeterOptions } from './metering.js'
import type { InboxConfig } from './inbox.js'
import type { AskingOptions, ChannelsConfig, Contact, Directory } from './people.js'

/** The input of a tool that has no schema: rules may read anything from it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Untyped = any

/** A schema's output travels as JSON, so a Date arrives as its ISO string. */
export type AsJson<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Key in keyof Value]: AsJson<Value[Key]> }
    : Value

/** What rules and tools get, given the tool's schema. */
export type OutputOf<Schema> = Schema extends StandardSchemaV1 ? AsJson<StandardSchemaV1.InferOutput<Schema>> : Untyped

/** What an agent supplies to a tool. One with no schema takes whatever it is given. */
export type Supplied<Schemas, Tool, Given> = Tool extends keyof Schemas
  ? Schemas[Tool] extends StandardSchemaV1
    ? StandardSchemaV1.InferInput<Schemas[Tool]>
    : Given
  : Given
/** What that tool then gets. */
export type Received<Schemas, Tool, Given> = Tool extends keyof Schemas
  ? Schemas[Tool] extends StandardSchemaV1
    ? OutputOf<Schemas[Tool]>
    : AsJson<Given>
  : AsJson<Given>

type Glob<Pattern extends string> = Pattern extends `${infer Head}*${infer Tail}`
  ? `${Head}${string}${Glob<Tail>}`
  : Pattern
type Matched<Schemas, Pattern extends string> = Extract<keyof Schemas, Glob<Pattern>>
export type InputAt<Schemas, Pattern extends string> = [Matched<Schemas, Pattern>] extends [never]
  ? Untyped
  : OutputOf<Schemas[Matched<Schemas, Pattern>]>

export interface RuleContext<Input = Untyped> {
  tool: string
  input: Input
  user: string
  tenant?: string
  resource?: string
  agent: string
  /** `agent`, and then the sub-agents that the request came through. */
  chain: string[]
  connection?: string
  scopes?: string[]
}

export interface RuleOptions<Input = Untyped> {
  /** Must give `true` or `false`. Anything else, an error or a timeout denies the action. */
  when?: (context: RuleContext<Input>) => boolean | Promise<boolean>
  /** Shown to the agent and to approvers, and kept on the receipt in the clear. */
  reason?: string
}

export interface AskOptions<Input = Untyped> extends RuleOptions<Input>, AskingOptions {}

/** Its `approvers`, `quorum` and so on are for the calls that are past a limit. */
export interface AllowOptions<Input = Untyped>
  extends RuleOptions<Input>, MeterOptions<Input>, Omit<AskingOptions, 'standing'> {}

export interface RuleDefinition extends AskOptions, MeterOptions<Untyped> {
  effect: Effect
  tool: string
}

/** A rule is a function because TypeScript then infers `tools` first, and can type `when` from it. */
export type Rule<Schemas = unknown> = (schemas?: Schemas) => RuleDefinition

export interface ToolConfig<Schema = unknown> extends HostedOptions<OutputOf<Schema>> {
  /** Any Standard Schema. It runs once, before policy, and everything after it sees its output. */
  input?: Schema & StandardSchemaV1
  /** One line for approvers. */
  summary?: (input: OutputOf<Schema>) => string
  /** Fields to mask on cards, in email and in pushes. A name matches at any depth; `a.b` is `b` within `a`. */
  redact?: string[]
  /** Fields of the input to keep on the receipt, in the clear. `a.b` names a nested field. */
  record?: string[]
  /** `false` keeps only hashes: approvers see no input, and the caller must supply it again. */
  reviewCopy?: boolean
  /** The connection whose token it gets. No tool that does not name it can then use that connection. */
  connection?: string
  /** The token's scopes, unless a request asks for fewer. */
  scopes?: string[]
  executionTtlMs?: number
}

export interface AgentConfig {
  /** The receipt stream. Default `main`; fixed at the agent's first action. */
  stream?: string
  /** Whom the agent may act for; `*` is a wildcard. Default: anyone. */
  users?: string[]
  /** Where to send a Standard Webhooks message when one of its actions is decided or ends. */
  callback?: { url: string; secret: string }
  /** Records what policy would have done, and lets the call run. For adoption; refused with `production`. */
  observe?: boolean
}

export interface ApproverConfig extends Contact {
  groups?: string[]
  /** The tenants they may decide for. Default: all. */
  tenants?: string[]
}

export type Authorizer = (
  context: Pick<RuleContext, 'agent' | 'tool' | 'user' | 'tenant' | 'resource'>,
) => boolean | Promise<boolean>

export interface ApprovalRequest extends Action {
  approvalId: string
  input?: Json
  kind: DeliveryKind
  /** The action's page in the inbox. */
  reviewUrl: string
}

/** Settles an approval inline. It is a vote like any other, so the approver must be permitted. */
export interface InlineVote {
  decision: Decision
  approver: string
  reason?: string
}

export interface PolicyTest {
  name?: string
  tool: string
  input: unknown
  user?: string
  tenant?: string
  resource?: string
  agent?: string
  /** `invalid` means that the tool's schema refuses the input. */
  expect: Effect | 'invalid'
}

export interface HoldpointConfig<Schemas = Record<string, unknown>> {
  agents: Record<string, AgentConfig>
  approvers?: Record<string, ApproverConfig>
  tools?: { [Tool in keyof Schemas]: ToolConfig<Schemas[Tool]> }
  policy: {
    /** The first match wins. */
    rules: Rule<NoInfer<Schemas>>[]
    /** What happens when no rule matches. Default `deny`. */
    fallback?: Effect
    /** Examples for `holdpoint policy test`. */
    tests?: PolicyTest[]
  }
  connections?: Record<string, ConnectionConfig>
  /** How long a connection may take to give a token. Default 5 seconds. */
  credentialTimeoutMs?: number
  /** Refuses settings that are unsafe outside development. */
  production?: boolean
  directory?: Directory
  channels?: ChannelsConfig
  inbox?: InboxConfig
  /** Where the signed tip of each chain is sent, outside the gate. Default: every 5 minutes. */
  anchors?: { file?: string; webhook?: { url: string; secret: string }; everyMs?: number }
  /** Where people reach the gateway, for the links in cards and email. Default: its own address. */
  publicUrl?: string
  /** How long a person's denial also answers identical requests, without anyone being asked. Default 10 minutes. */
  denialCooldownMs?: number
  /** Asked at planning, and again just before the tool starts. */
  authorizer?: Authorizer
  /** Called at least once for each approval; an error or a timeout is retried with back-off. */
  onApprovalRequest?: (request: ApprovalRequest) => InlineVote | void | Promise<InlineVote | void>
  /** How long an action has to be approved and started. Default 24 hours. */
  actionTtlMs?: number
  /** Default 5 minutes. */
  capabilityTtlMs?: number
  /** How long a tool has to report before its outcome is `unknown`. Default 15 minutes. */
  executionTtlMs?: number
  /** How long an action is kept after it has ended: an hour or more. By default, for ever. Receipts always stay. */
  retentionMs?: number
  /** The most that one checkpoint may hold. Default 2 GiB. */
  checkpointMaxBytes?: number
  /** How long a schema, the rules or the authorizer may each take. Default 3 seconds. */
  policyTimeoutMs?: number
}
