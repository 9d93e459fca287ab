import { HoldpointError, type ActionRequest, type PolicyDecision } from '#protocol'
import type { AskingOptions, RuleContext } from '#rules'
import type { Config } from './config.js'
import { withinTime } from './within-time.js'

export interface Judgement {
  policy: PolicyDecision
  /** Set for an ask. */
  asking?: AskingOptions
}

/** The facts of a request, with its input after the schema. */
export type Subject = Pick<ActionRequest, 'tool' | 'input' | 'user' | 'tenant' | 'resource'> & { agent: string }

/** Hears what went wrong in the operator's own code, and the error itself, whose message may quote an input. */
export type OnFailure = (summary: string, cause: unknown) => void

/** Describes a failure without its message, so that it can go on a receipt or in a log. */
export function failureOf(cause: unknown): string {
  if (cause instanceof HoldpointError) return cause.message
  return `threw ${cause instanceof Error ? cause.constructor.name : 'a value'}`
}

function strictly(answer: unknown): boolean {
  if (typeof answer === 'boolean') return answer
  throw new HoldpointError('policy_failed', `gave ${answer === null ? 'null' : typeof answer}, not true or false`)
}

/** The first matching rule wins. A rule that fails denies: skipping it could let a later rule allow. */
export async function evaluateRules(config: Config, subject: Subject, onFailure: OnFailure): Promise<Judgement> {
  const { policyVersion, settings } = config
  const { tool, input, user, tenant, resource, agent } = subject
  const context: RuleContext = { tool, input, user, tenant, resource, agent, chain: [agent] }
  const began = Date.now()

  for (const candidate of config.rulesFor(tool)) {
    const { when, effect, position: rule, reason } = candidate
    try {
      const answer = when ? when(context) : true
      const isSettled = typeof answer === 'boolean'
      if (!strictly(isSettled ? answer : await withinTime(answer, began + settings.policyTimeoutMs - Date.now())))
        continue
    } catch (cause) {
      const reason = `Rule ${rule} ${failureOf(cause)}`
      onFailure(reason, cause)
      return { policy: { effect: 'deny', rule, reason, code: 'policy_failed', policyVersion } }
    }
    return {
      policy: { effect, rule, reason, policyVersion },
      asking: effect === 'ask' ? candidate : undefined,
    }
  }
  const effect = settings.policy.fallback
  const policy = { effect, reason: 'No rule matches', policyVersion }
  return { policy, asking: effect === 'ask' ? {} : undefined }
}

/** Gives the code of the authorizer's refusal, or nothing if it agrees or there is none. */
export async function askAuthorizer(
  config: Config,
  { agent, tool, user, tenant, resource }: Omit<Subject, 'input'>,
  onFailure: OnFailure,
): Promise<'authorizer_denied' | 'authorizer_failed' | undefined> {
  const { authorizer, policyTimeoutMs } = config.settings
  if (!authorizer) return undefined
  try {
    const answer = await withinTime(authorizer({ agent, tool, user, tenant, resource }), policyTimeoutMs)
    return strictly(answer) ? undefined : 'authorizer_denied'
  } catch (cause) {
    onFailure(`The authorizer ${failureOf(cause)}`, cause)
    return 'authorizer_failed'
  }
}

/** The decision at planning: the rules, then the authorizer. */
export async function judge(config: Config, subject: Subject, onFailure: OnFailure): Promise<Judgement> {
  const judgement = await evaluateRules(config, subject, onFailure)
  const code = judgement.policy.effect === 'deny' ? undefined : await askAuthorizer(config, subject, onFailure)
  if (!code) return judgement
  const reason = code === 'authorizer_denied' ? 'The authorizer does not permit this' : 'The authorizer failed'
  return { policy: { effect: 'deny', code, reason, policyVersion: config.policyVersion } }
}
