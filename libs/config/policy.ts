import { RUN_TOOL, type ActionRequest, type PolicyDecision } from '#protocol'
import {
  failureOf,
  firstMatch,
  strictly,
  withinTime,
  type AskingOptions,
  type NumberedRule,
  type OnFailure,
  type RuleContext,
} from '#rules'
import type { Config } from './config.js'

export interface Judgement {
  policy: PolicyDecision
  /** Set for an ask. */
  asking?: AskingOptions
  rule?: NumberedRule
}

/** The facts of a request, with its input after the schema. */
export interface Subject extends Pick<
  ActionRequest,
  'tool' | 'input' | 'user' | 'tenant' | 'resource' | 'connection' | 'scopes'
> {
  agent: string
  /** The sub-agents that it came through. */
  delegates?: string[]
}

export function contextOf({
  tool,
  input,
  user,
  tenant,
  resource,
  agent,
  delegates = [],
  connection,
  scopes,
}: Subject): RuleContext {
  return { tool, input, user, tenant, resource, agent, chain: [agent, ...delegates], connection, scopes }
}

export async function evaluateRules(config: Config, subject: Subject, onFailure: OnFailure): Promise<Judgement> {
  const { policyVersion, settings } = config
  // What a run may do is decided at its approval steps, so submitting one needs no rule.
  const fallback = subject.tool === RUN_TOOL ? 'allow' : settings.policy.fallback
  const options = { fallback, timeoutMs: settings.policyTimeoutMs, onFailure }
  const { verdict, rule } = await firstMatch(config.rulesFor(subject.tool), contextOf(subject), options)
  return {
    policy: Object.assign(verdict, { policyVersion }),
    asking: verdict.effect === 'ask' ? (rule ?? {}) : undefined,
    rule,
  }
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

/** What the rules would permit, the authorizer must permit too. */
export async function authorize(
  config: Config,
  judgement: Judgement,
  subject: Subject,
  onFailure: OnFailure,
): Promise<Judgement> {
  const code = judgement.policy.effect === 'deny' ? undefined : await askAuthorizer(config, subject, onFailure)
  if (!code) return judgement
  const reason = code === 'authorizer_denied' ? 'The authorizer does not permit this' : 'The authorizer failed'
  return { policy: { effect: 'deny', code, reason, policyVersion: config.policyVersion } }
}

export async function judge(config: Config, subject: Subject, onFailure: OnFailure): Promise<Judgement> {
  return authorize(config, await evaluateRules(config, subject, onFailure), subject, onFailure)
}
