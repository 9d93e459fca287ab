export { mcpGuard, type McpGuardOptions } from './guard.js'
export { OUTCOME_UNKNOWN } from './replies.js'
