import { Injectable } from '@nestjs/common'
import {
  askAuthorizer,
  Config,
  evaluateRules,
  hashInput,
  normaliseInput,
  valueOf,
  type HashedInput,
  type Subject,
} from '#config'
import type { CommandData, Usable, Viewer } from '#lifecycle'
import {
  actionOfCapability,
  HoldpointError,
  RUN_TOOL,
  whyNotReady,
  type ExecuteRequest,
  type Execution,
  type Json,
} from '#protocol'
import { failureOf, withinTime } from '#rules'
import { attemptOf, LedgerClient, Presenter, ReviewCopies, Runtime, type BriefReply, type UseReply } from '#service'
import { Connections } from './connections/connections.js'

export interface Launch {
  callId: string
  viewer: Viewer
  request: ExecuteRequest
  deadline: number
  /** The executor itself is about to run the tool. */
  isHost?: true
}

type LastChecks = Pick<CommandData['start'], 'refusal' | 'cause'> & { token?: string }

/** The moment of use: the input, today's rules and the authorizer are all checked again before anyone hears "go". */
@Injectable()
export class Launcher {
  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly connections: Connections,
    private readonly copies: ReviewCopies,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  async launch({ callId, viewer, request, deadline, isHost }: Launch): Promise<Execution> {
    const { config } = this
    const { settings, policyVersion } = config
    const { capability, attemptId } = request
    const actionId = targetOf(request)
    const attempt = attemptOf(attemptId)
    const presented = request.input === undefined ? undefined : hashInput(request.input)
    const grant = { callId, ttlMs: settings.capabilityTtlMs }
    const use = {
      type: 'use',
      actionId,
      viewer,
      attempt,
      capability,
      grant,
      presentedHash: presented?.hash,
      checkpointDigest: request.checkpointDigest,
      isHost,
      asRunner: request.asRunner,
    } as const

    // The first trip is refused if the action cannot run at all, and otherwise brings back what the rules need.
    const first = this.ready(await this.ledger.send(use, deadline))
    const { action } = first
    const input = await this.inputFor(action, presented)
    const subject = this.presenter.subject(action, input.value ?? valueOf(input))
    const { tool, user, tenant, resource, connection } = subject
    const executionTtlMs = config.executionTtlMs(action.plan.run ? RUN_TOOL : tool)
    const isAuthorized = settings.authorizer !== undefined

    let { started } = first
    if (first.needsClearance) {
      const isObserved = action.plan.observation && config.agent(subject.agent)?.observe
      const policy = isObserved
        ? ({ effect: 'allow', policyVersion } as const)
        : (await evaluateRules(config, subject, this.runtime.onFailure)).policy
      const clearance = {
        inputHash: input.hash,
        policy,
        executionTtlMs,
        checksFollow: isAuthorized || connection !== undefined,
      }
      started = this.ready(await this.ledger.sendBriefly({ clearance, ...use }, deadline)).started
    }
    // An attempt that hears "go" again needs a token again, since none is kept; and so it needs the authorizer again.
    const { token, refusal, cause } =
      !started || connection !== undefined ? await this.lastChecks(action, subject) : ({} as LastChecks)
    if (!started) {
      const start = {
        type: 'start',
        actionId,
        attempt,
        refusal,
        cause,
        isAuthorized,
        policyVersion,
        executionTtlMs,
      } as const
      this.ready(await this.ledger.sendBriefly(start, deadline))
    }
    // Another replica, or an earlier try, has started this attempt, but this one has nothing to go with.
    if (refusal && connection !== undefined)
      throw new HoldpointError('credential_failed', `No token could be had for ${actionId}`, { actionId })
    const [context, edits] = [this.presenter.context(action), this.presenter.edits(action)]
    return { actionId, attemptId, tool, user, tenant, resource, input: valueOf(input), token, context, edits }
  }

  /** The authorizer, and only if it agrees the credential. */
  private async lastChecks({ actionId, plan }: Usable, subject: Subject): Promise<LastChecks> {
    const { onFailure } = this.runtime
    const { connection, scopes = [], user, tenant, resource, agent, tool } = subject
    const refusal = await askAuthorizer(this.config, subject, onFailure)
    if (refusal || connection === undefined) return { refusal }
    const timeoutMs = this.config.settings.credentialTimeoutMs
    try {
      if (!this.config.connection(connection)) throw new HoldpointError('credential_failed', 'is no longer configured')
      if (this.config.tool(tool).execute && !plan.hosted)
        throw new HoldpointError(
          'credential_failed',
          `is no longer for agents to use with ${tool}, which is now hosted`,
        )
      const request = {
        connection,
        scopes,
        user,
        tenant,
        resource,
        agent,
        tool,
        actionId,
        signal: AbortSignal.timeout(timeoutMs),
      }
      return { token: await withinTime(this.connections.tokenFor(request), timeoutMs) }
    } catch (error) {
      const cause = `The connection ${connection} ${failureOf(error)}`
      onFailure(cause, error)
      return { refusal: 'credential_failed', cause: this.presenter.vault.seal(actionId, cause) }
    }
  }

  private ready<Reply extends UseReply | BriefReply>(reply: Reply): Exclude<Reply, { notReady: true }> {
    if (reply.notReady) throw whyNotReady(this.presenter.notReady(reply.action))
    return reply as Exclude<Reply, { notReady: true }>
  }

  /** The input whose hash was reviewed. The ledger has already refused a presented one that is neither that nor the original. */
  private async inputFor(action: Usable, presented: HashedInput | undefined): Promise<HashedInput & { value?: Json }> {
    const { actionId, plan } = action
    if (presented?.hash === plan.inputHash) return presented
    const copy = await this.copies.read(action)
    if (copy) return { json: copy.json, hash: plan.inputHash, value: copy.input }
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
