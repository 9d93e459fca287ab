export { checkRules, type Finding } from './check-rules.js'
export { Config } from './config.js'
export { hashInput, normaliseInput, valueOf, type HashedInput, type NormalInput } from './input.js'
export { loadConfig, parseConfig } from './load.js'
export {
  askAuthorizer,
  evaluateRules,
  failureOf,
  judge,
  type Judgement,
  type OnFailure,
  type Subject,
} from './policy.js'
export { withinTime } from './within-time.js'
export type { Identity, KnownPerson } from './people.js'
export { HOOK_CHANNEL, routesFor } from './routes.js'
