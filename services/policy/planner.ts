import { Injectable } from '@nestjs/common'
import { Config, valueOf, type Judgement } from '#config'
import { withWarning, type Charge, type Plan } from '#lifecycle'
import {
  actionIdOf,
  HoldpointError,
  isTransient,
  RUN_TOOL,
  type Json,
  type Prepared,
  type PrepareRequest,
  type Started,
  type Principal,
  type WireError,
} from '#protocol'
import { ruleFailed } from '#rules'
import {
  attemptOf,
  CheckpointStore,
  LedgerClient,
  Presenter,
  ReviewCopies,
  Runtime,
  StreamAssignments,
  type PlanReply,
} from '#service'
import { Assessor } from './assessor.js'
import { askInstead, chargesOf, isLimited } from './charges.js'
import { summaryOf } from './disclosure.js'
import { PlanWriter } from './plan-writer.js'
import { RunLinks } from './run-links.js'
import { amountsOf, TermsWriter } from './terms.js'

interface Origin {
  callId: string
  deadline: number
  byEvent?: true
}

/** Takes a request to the ledger. */
@Injectable()
export class Planner {
  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly assessor: Assessor,
    private readonly assignments: StreamAssignments,
    private readonly checkpoints: CheckpointStore,
    private readonly copies: ReviewCopies,
    private readonly ledger: LedgerClient,
    private readonly plans: PlanWriter,
    private readonly presenter: Presenter,
    private readonly terms: TermsWriter,
    private readonly runs: RunLinks,
  ) {}

  async plan(sender: Principal, request: PrepareRequest, origin: Origin): Promise<Prepared | Started> {
    const { vault } = this.presenter
    const { settings } = this.config
    const { callId, deadline, byEvent } = origin
    const { tool, user, resource, idempotencyKey, attemptId } = request
    const assessment = await this.assessor.assess(sender, request)
    const { subject, input, rule } = assessment
    const { agent, tenant } = subject

    // The id is a keyed hash of the idempotency key, or else of the call. So a repeat finds its action by id alone.
    const name =
      idempotencyKey === undefined ? vault.name('call', agent, callId) : vault.name('key', agent, idempotencyKey)
    const stream = await this.assignments.streamOf(agent)
    const actionId = actionIdOf(stream, name)
    const facts = {
      stream,
      agent,
      tool,
      user,
      tenant,
      resource,
      input,
      connection: subject.connection,
      scopes: subject.scopes,
    }
    const plan = this.plans.describe(actionId, sender, request, assessment, facts)
    plan.byEvent = byEvent
    if (request.run || tool === RUN_TOOL) {
      plan.run = await this.runs.linkOf(actionId, request, assessment, deadline)
      // Only a runner continues it.
      plan.wakes = undefined
    }
    const unfit = plan.checkpoint && (await this.adoptCheckpoint(stream, actionId, plan))

    const submit = async ({ policy, asking }: Judgement, charges?: Charge[]): Promise<PlanReply> => {
      const terms = asking && this.terms.termsFor(asking, facts)
      if (terms && settings.denialCooldownMs > 0) {
        plan.repeatKey = this.terms.keyFor(facts, 'repeat', tool, user, resource, input.suppliedHash ?? input.hash)
      }
      // An allowed call needs a copy only if its caller may not be there with the input that is to run.
      const isOutOfHand =
        policy.effect === 'allow' && (byEvent || plan.hosted || plan.run || input.suppliedHash !== undefined)
      const toolConfig = this.config.tool(tool)
      if (plan.checkpoint ? policy.effect !== 'deny' : toolConfig.reviewCopy !== false && (terms || isOutOfHand)) {
        plan.copy ??= await this.copies.keep(actionId, {
          json: input.json,
          summary: summaryOf(toolConfig, input, this.runtime.onFailure),
        })
      }
      const ttlMs = Math.min(request.expiresInMs ?? Infinity, settings.actionTtlMs)
      const grant = { callId, ttlMs: settings.capabilityTtlMs }
      const amounts = terms && amountsOf(terms, input)
      const isChecked = isOutOfHand || plan.checkpoint || plan.connection !== undefined || settings.authorizer
      const mayGo = attemptId !== undefined && policy.effect === 'allow' && !isChecked
      const reply = await this.ledger.send(
        {
          type: 'plan',
          actionId,
          plan,
          ttlMs,
          policy,
          terms,
          grant,
          cooldownMs: settings.denialCooldownMs,
          amounts,
          charges,
          attempt: request.run && attemptOf(request.run.attemptId),
          runningAs: attemptId && attemptOf(attemptId),
          executionTtlMs: mayGo ? this.config.executionTtlMs(tool) : undefined,
          unfit,
          isKeyed: (idempotencyKey !== undefined && !request.run && !plan.observation) || undefined,
        },
        deadline,
      )
      if (!('isInDoubt' in reply)) return reply
      // The log has lost its end, and may have lost this key with it. Only a person can tell whether it has run.
      plan.inDoubt = true
      return submit({ policy: withWarning(policy), asking: asking ?? (isLimited(rule) ? rule : {}) })
    }

    const answer = (reply: PlanReply): Prepared | Started => {
      if ('pending' in reply) return reply.pending
      if ('action' in reply) return this.presenter.prepared(reply)
      const context = request.context as Json | undefined
      const execution = {
        actionId,
        attemptId: attemptId!,
        tool,
        user,
        tenant,
        resource,
        input: valueOf(input),
        context,
      }
      return { status: 'executing', actionId, execution }
    }

    if (!isLimited(rule)) return answer(await submit(assessment))
    const { policyVersion } = this.config
    let charges: Charge[]
    try {
      charges = chargesOf(rule, subject, stream, vault)
    } catch (cause) {
      const { verdict } = ruleFailed(rule.position, cause, this.runtime.onFailure)
      return answer(await submit({ policy: { ...verdict, policyVersion } }))
    }
    const reply = await submit(assessment, charges)
    if (!('needsClearance' in reply)) return answer(reply)
    // Only the ledger knows what has been spent. It has recorded nothing, and the call becomes an ask.
    const reason = `Past the limit of rule ${rule.position}`
    return answer(await submit(askInstead(rule, reason, policyVersion)))
  }

  /** Gives why the checkpoint cannot be a new action's, if it cannot. */
  private async adoptCheckpoint(stream: string, actionId: string, plan: Plan): Promise<WireError | undefined> {
    if (plan.hosted)
      return { code: 'invalid_request', message: `The gate runs ${plan.tool} itself, so it cannot have a checkpoint` }
    try {
      await this.checkpoints.adopt(stream, actionId, plan.checkpoint!)
      return undefined
    } catch (error) {
      if (!(error instanceof HoldpointError) || isTransient(error)) throw error
      return error.toJSON()
    }
  }
}
