import { HoldpointError, type ActionRequest, type Delegation, type Effect } from '#protocol'
import { firstMatch, isStricter, matches, type NumberedRule, type Rule } from '#rules'
import type { Session } from './session.js'

/** A sub-agent's policy. It is evaluated in this process, and can only make the gate's decision stricter. */
export type DelegatePolicy<Schemas = unknown> = Rule<Schemas>[] | { rules: Rule<Schemas>[]; fallback?: Effect }

export interface Delegate {
  name: string
  rules: NumberedRule[]
  fallback: Effect
}

const RULE_KEYS = new Set(['effect', 'tool', 'when', 'reason'])
const TIMEOUT_MS = 3000

export function delegateOf<Schemas>(
  name: string,
  policy: DelegatePolicy<Schemas> = { rules: [], fallback: 'allow' },
): Delegate {
  const { rules, fallback = 'deny' } = Array.isArray(policy) ? { rules: policy } : policy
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

/** Adds the chain, and the strictest verdict along it. */
export async function delegated(
  session: Session,
  delegates: Delegate[],
  request: ActionRequest,
): Promise<ActionRequest> {
  if (delegates.length === 0) return request
  const chain = delegates.map(({ name }) => name)
  let delegation: Delegation = { chain, effect: 'allow', by: chain.at(-1)! }
  const rulesOf = ({ rules }: Delegate): NumberedRule[] =>
    rules.filter(({ tool }) => matches(tool, String(request?.tool)))
  // Predicates must see what will run, and only the gate has the schema that makes that of the input.
  const needsInput = delegates.some((delegate) => rulesOf(delegate).some(({ when }) => when))
  const { context } = needsInput ? await session.call('check', { ...request, delegation }) : { context: undefined }
  for (const delegate of delegates) {
    const options = { fallback: delegate.fallback, timeoutMs: TIMEOUT_MS, onFailure: () => undefined }
    const { effect } = (await firstMatch(rulesOf(delegate), context!, options)).verdict
    if (isStricter(effect, delegation.effect)) delegation = { chain, effect, by: delegate.name }
  }
  return { ...request, delegation }
}
