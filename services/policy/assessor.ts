import { Injectable } from '@nestjs/common'
import {
  authorize,
  Config,
  evaluateRules,
  normaliseInput,
  valueOf,
  type Judgement,
  type NormalInput,
  type Subject,
} from '#config'
import {
  errorWithIssues,
  HoldpointError,
  tenantFor,
  type ActionRequest,
  type Delegation,
  type Principal,
} from '#protocol'
import { isStricter } from '#rules'
import { Runtime } from '#service'

export interface Assessment extends Judgement {
  subject: Subject
  input: NormalInput
  /** In observe mode, what policy would have done. */
  observed?: Judgement['policy']
}

/** Decides what a request earns, and records nothing. */
@Injectable()
export class Assessor {
  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
  ) {}

  async assess(sender: Principal, request: ActionRequest): Promise<Assessment> {
    const { config } = this
    const { onFailure } = this.runtime
    const { name: agent } = sender
    const { tool, user, resource, delegation } = request
    const tenant = tenantFor(sender, request.tenant)
    if (!config.mayActFor(agent, user))
      throw new HoldpointError('forbidden', `The agent ${agent} may not act for ${user}`)
    const { connection, scopes } = this.credentialFor(request)
    const input = await normaliseInput(config, tool, request.input)
    const subject = {
      agent,
      tool,
      user,
      tenant,
      resource,
      connection,
      scopes,
      delegates: delegation?.chain,
      input: valueOf(input),
    }

    let judgement = await evaluateRules(config, subject, onFailure)
    // Observing lets an agent do what it did before the gate. It never lends it the gate's own tools or credentials.
    const isObserved = config.agent(agent)!.observe && connection === undefined && !config.tool(tool).execute
    const observed = isObserved ? judgement.policy : undefined
    if (observed)
      judgement = { policy: { effect: 'allow', reason: 'Observe mode', policyVersion: config.policyVersion } }
    if (delegation) judgement = narrow(judgement, delegation)
    const { policy, asking, rule } = await authorize(config, judgement, subject, onFailure)
    return { policy, asking, rule, subject, input, observed }
  }

  /** A connection that some tool names is for such tools alone, and a tool's scopes are the most that a request gets. */
  private credentialFor(request: ActionRequest): Pick<ActionRequest, 'connection' | 'scopes'> {
    const tool = this.config.tool(request.tool)
    const { connection = tool.connection, scopes = tool.scopes } = request
    const refusal = (path: string, message: string): Error =>
      errorWithIssues('invalid_request', 'The request is invalid', [{ path, message }])
    if (connection === undefined) {
      if (scopes) throw refusal('scopes', 'need a connection')
      return {}
    }
    if (!this.config.connection(connection)) throw refusal('connection', 'is not configured')
    if (
      connection !== tool.connection &&
      (tool.connection !== undefined || tool.execute || this.config.isReserved(connection))
    ) {
      throw new HoldpointError('forbidden', `The tool ${request.tool} may not use the connection ${connection}`)
    }
    const beyond = tool.scopes && scopes?.find((scope) => !tool.scopes!.includes(scope))
    if (beyond) throw new HoldpointError('forbidden', `The tool ${request.tool} may not have the scope ${beyond}`)
    // To a provider, no scopes at all means its default, which may be wider than the tool's.
    return { connection, scopes: scopes?.length ? [...new Set(scopes)].sort() : tool.scopes }
  }
}

/** The strictest outcome wins. A sub-agent can ask for an approval, but has no say in who gives it. */
export function narrow(judgement: Judgement, { effect, by }: Pick<Delegation, 'effect' | 'by'>): Judgement {
  if (!isStricter(effect, judgement.policy.effect)) return judgement
  const reason = `The policy of the sub-agent ${by} ${effect === 'ask' ? 'asks for approval' : 'denies this'}`
  const policy = { effect, reason, policyVersion: judgement.policy.policyVersion }
  // An ask is not counted against the rule's limits, so it gets all the terms of a call that is past them.
  return { policy, asking: effect === 'ask' ? (judgement.rule ?? {}) : undefined }
}
