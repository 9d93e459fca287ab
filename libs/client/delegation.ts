import {
  HoldpointError,
  type ActionRequest,
  type AnswerOf,
  type Delegation,
  type Effect,
  type PrepareRequest,
} from '#protocol'
import { firstMatch, isStricter, matches, type NumberedRule, type Rule } from '#rules'
import { assertSendable, type Session } from './session.js'
import { emitWarning } from './warning.js'

/** A sub-agent's policy. It is evaluated in this process, and can only make the gate's decision stricter. */
export type DelegatePolicy<Schemas = unknown> = Rule<Schemas>[] | { rules: Rule<Schemas>[]; fallback?: Effect }

export interface Delegate {
  name: string
  rules: NumberedRule[]
  fallback: Effect
}

const RULE_KEYS = new Set(['effect', 'tool', 'when', 'reason'])
const TIMEOUT_MS = 3000

export function delegateOf<Schemas>(name: string, options: { policy?: DelegatePolicy<Schemas> }): Delegate {
  const { policy = { rules: [], fallback: 'allow' }, ...others } = options
  const { rules, fallback = 'deny' } = Array.isArray(policy) ? { rules: policy } : { ...policy }
  // Rules that were put in the wrong place would otherwise leave the sub-agent with none.
  if (Object.keys(others).length > 0 || !Array.isArray(rules) || rules.some((rule) => typeof rule !== 'function')) {
    const message = `The options of ${name} must be { policy }, with rules made by allow(), ask() or deny(), or { rules, fallback }`
    throw new HoldpointError('usage', message)
  }
  const numbered = rules.map((rule, index) => ({ ...rule(), position: index + 1 }))
  for (const { position, ...rule } of numbered) {
    const stray = Object.keys(rule).find(
      (key) => !RULE_KEYS.has(key) || (key === 'when' && typeof rule.when !== 'function'),
    )
    if (stray)
      throw new HoldpointError(
        'usage',
        `Rule ${position} of ${name} cannot have this ${stray}: a sub-agent's rule takes only a function \`when\` and a \`reason\``,
      )
  }
  if (!['allow', 'ask', 'deny'].includes(fallback))
    throw new HoldpointError('usage', `The fallback of ${name} must be allow, ask or deny`)
  return { name, rules: numbered, fallback }
}

/** Sends the request as it is at this moment, with the chain and the strictest verdict along it. */
export async function callThrough<Name extends 'prepare' | 'check'>(
  session: Session,
  delegates: Delegate[],
  operation: Name,
  request: PrepareRequest,
): Promise<AnswerOf<Name>> {
  if (delegates.length === 0) return session.call<'prepare' | 'check'>(operation, request)
  assertSendable(request)
  // The caller may change its objects while the rules run, and what they judged must be what is sent.
  const { attemptId, ...fixed } = JSON.parse(JSON.stringify(request)) as PrepareRequest
  return session.call<'prepare' | 'check'>(operation, {
    ...fixed,
    attemptId,
    delegation: await verdictOf(session, delegates, fixed),
  })
}

async function verdictOf(session: Session, delegates: Delegate[], request: ActionRequest): Promise<Delegation> {
  const chain = delegates.map(({ name }) => name)
  let delegation: Delegation = { chain, effect: 'allow', by: chain.at(-1)! }
  const rulesOf = ({ rules }: Delegate): NumberedRule[] =>
    rules.filter(({ tool }) => matches(tool, String(request.tool)))
  // Predicates must see what will run, and only the gate has the schema that makes that of the input.
  const needsInput = delegates.some((delegate) => rulesOf(delegate).some(({ when }) => when))
  const { context } = needsInput ? await session.call('check', { ...request, delegation }) : { context: undefined }
  for (const delegate of delegates) {
    const onFailure = (summary: string): void =>
      emitWarning('HOLDPOINT_RULE_FAILED', `The sub-agent ${delegate.name} is denied: ${summary}`)
    const options = { fallback: delegate.fallback, timeoutMs: TIMEOUT_MS, onFailure }
    const { effect } = (await firstMatch(rulesOf(delegate), context!, options)).verdict
    if (isStricter(effect, delegation.effect)) delegation = { chain, effect, by: delegate.name }
  }
  return delegation
}
