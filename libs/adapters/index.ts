export { callKey } from './call-key.js'
export { edited } from './outcomes.js'
export { gatedCall, type KeyedRequest } from './gated-call.js'
export { isRefusal, notRun, type CallOutcome, type Edited, type NotRun } from './outcomes.js'
