// What `import 'holdpoint'` gives. Nothing reachable from here may load server code.
export { connect } from '#client'
export type { ConnectOptions, Executor, Gate, Guarded, GuardOptions, Running } from '#client'
export {
  ActionEndedError,
  ActionExpiredError,
  ActionPendingError,
  ApprovalDeniedError,
  CapabilityInvalidError,
  HoldpointError,
  InputChangedError,
  PolicyDeniedError,
} from '#protocol'
export type {
  Action,
  ActionFilter,
  ActionRequest,
  ActionStatus,
  Approval,
  Delivery,
  Edit,
  ErrorCode,
  Issue,
  Json,
  Page,
  PolicyDecision,
  Prepared,
  Receipt,
  Standing,
  Verification,
  Vote,
  VoteRequest,
} from '#protocol'
export { allow, ask, defineConfig, deny } from '#rules'
export type {
  AgentConfig,
  ApprovalRequest,
  ApproverConfig,
  AskOptions,
  Authorizer,
  ChannelsConfig,
  Directory,
  HoldpointConfig,
  InlineVote,
  PolicyTest,
  Rule,
  RuleContext,
  RuleOptions,
  ToolConfig,
} from '#rules'
