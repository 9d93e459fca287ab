import { hash } from 'node:crypto'
import { Injectable } from '@nestjs/common'
import { askAuthorizer, Config, evaluateRules, hashInput, normaliseInput, valueOf, type HashedInput } from '#config'
import type { ActionState } from '#lifecycle'
import { actionOfCapability, HoldpointError, whyNotReady, type ExecuteRequest, type Execution } from '#protocol'
import { LedgerClient, Presenter, ReviewCopies, Runtime, type LedgerReply, type PublicCall } from '#service'

/** The log holds only this hash, since whoever has the attempt id can hear "go" again and report the outcome. */
export function attemptOf(attemptId: string): string {
  return hash('sha256', attemptId).slice(0, 24)
}

/** The moment of use: the input, today's rules and the authorizer are all checked again before anyone hears "go". */
@Injectable()
export class Launcher {
  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly copies: ReviewCopies,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  async launch({ id: callId, sender: viewer, data, deadline }: PublicCall<'execute'>): Promise<Execution> {
    const { config } = this
    const { settings } = config
    const { capability, attemptId } = data
    const actionId = targetOf(data)
    const attempt = attemptOf(attemptId)
    const presented = data.input === undefined ? undefined : hashInput(data.input)
    const grant = { callId, ttlMs: settings.capabilityTtlMs }
    const use = { type: 'use', actionId, viewer, attempt, capability, grant, presentedHash: presented?.hash } as const

    // The first trip is refused if the action cannot run at all, and otherwise brings back what the rules need.
    const first = this.ready(await this.ledger.send(use, deadline))
    const { action } = first
    const input = await this.inputFor(action, presented)
    const { agent, tool, user, tenant, resource } = action.plan
    const subject = { agent, tool, user, tenant, resource, input: valueOf(input) }
    const executionTtlMs = config.tool(tool).executionTtlMs ?? settings.executionTtlMs

    let { started } = first
    if (first.needsClearance) {
      const { policy } = await evaluateRules(config, subject, this.runtime.onFailure)
      const clearance = {
        inputHash: input.hash,
        policy,
        executionTtlMs,
        authorizerFollows: settings.authorizer !== undefined,
      }
      started = this.ready(await this.ledger.sendBriefly({ clearance, ...use }, deadline)).started
    }
    if (!started) {
      const refusal = await askAuthorizer(config, subject, this.runtime.onFailure)
      const { policyVersion } = config
      this.ready(
        await this.ledger.sendBriefly(
          { type: 'start', actionId, attempt, refusal, policyVersion, executionTtlMs },
          deadline,
        ),
      )
    }
    return {
      actionId,
      attemptId,
      tool,
      user,
      tenant,
      resource,
      input: valueOf(input),
      context: this.presenter.context(action),
      edits: this.presenter.edits(action),
    }
  }

  private ready<Reply extends Partial<LedgerReply>>(reply: Reply): Reply {
    if (reply.notReady) throw whyNotReady(this.presenter.notReady(reply.action!))
    return reply
  }

  /** The input whose hash was reviewed. The ledger has already refused a presented one that is neither that nor the original. */
  private async inputFor(action: ActionState, presented: HashedInput | undefined): Promise<HashedInput> {
    const { actionId, plan } = action
    if (presented?.hash === plan.inputHash) return presented
    const copy = await this.copies.read(action)
    if (copy) return { json: copy.json, hash: plan.inputHash }
    if (!presented) {
      throw new HoldpointError(
        'input_required',
        `No copy of the input of ${actionId} is kept, so it must be supplied again`,
        { actionId },
      )
    }
    // With no copy, only the schema can turn the original into what was reviewed, and it must give the very same.
    const normal = await normaliseInput(this.config, plan.tool, valueOf(presented))
    if (normal.hash === plan.inputHash) return normal
    const message = `The schema of ${plan.tool} no longer gives the input that was reviewed, and reviewCopy is off`
    throw new HoldpointError('input_unavailable', message, { actionId })
  }
}

function targetOf({ capability, actionId }: ExecuteRequest): string {
  if (capability !== undefined && actionId === undefined) return actionOfCapability(capability)
  if (capability === undefined && actionId !== undefined) return actionId
  throw new HoldpointError('invalid_request', 'Give either `capability` or `actionId`')
}
