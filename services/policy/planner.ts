import { hash } from 'node:crypto'
import { Injectable } from '@nestjs/common'
import { Config, hashInput, judge, normaliseInput, valueOf, type Judgement, type NormalInput } from '#config'
import type { Plan } from '#lifecycle'
import {
  actionIdOf,
  HoldpointError,
  limits,
  type ActionRequest,
  type AnswerOf,
  type Prepared,
  type Principal,
} from '#protocol'
import { LedgerClient, Presenter, ReviewCopies, Runtime } from '#service'
import { recordedFields, summaryOf } from './disclosure.js'
import { StreamAssignments } from './stream-assignments.js'
import { amountsOf, TermsWriter } from './terms.js'

interface Origin {
  callId: string
  deadline: number
  byEvent?: true
}

/** Takes a request from its schema to the ledger. */
@Injectable()
export class Planner {
  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly assignments: StreamAssignments,
    private readonly copies: ReviewCopies,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
    private readonly terms: TermsWriter,
  ) {}

  async check(sender: Principal, request: ActionRequest): Promise<AnswerOf<'check'>> {
    const { policy, asking } = await this.assess(sender, request)
    return { ...policy, approvers: asking?.approvers, quorum: asking && (asking.quorum ?? 1) }
  }

  async plan(sender: Principal, request: ActionRequest, { callId, deadline, byEvent }: Origin): Promise<Prepared> {
    const { vault } = this.presenter
    const { settings } = this.config
    const { name: agent, tokenId } = sender
    const { tool, user, resource, expiresInMs, idempotencyKey, supersedeKey } = request
    const context =
      request.context === undefined ? undefined : hashInput(request.context, 'context', limits.contextBytes)
    const { tenant, input, policy, asking } = await this.assess(sender, request)

    // The id is a keyed hash of the idempotency key, or else of the call. So a repeat finds its action by id alone.
    const name =
      idempotencyKey === undefined ? vault.name('call', agent, callId) : vault.name('key', agent, idempotencyKey)
    const stream = await this.assignments.streamOf(agent)
    const actionId = actionIdOf(stream, name)
    const facts = { stream, agent, tool, user, tenant, resource, input }
    const terms = asking && this.terms.termsFor(asking, facts)
    const toolConfig = this.config.tool(tool)
    const { hash: inputHash, suppliedHash } = input
    // The rest is on the receipt anyway, but a plain hash would let the context be guessed.
    const bound = [
      tool,
      suppliedHash ?? inputHash,
      user,
      tenant,
      resource,
      expiresInMs,
      supersedeKey && vault.name('supersede', supersedeKey),
      context && vault.name('context', context.hash),
    ]
    const plan: Plan = {
      agent,
      tokenId,
      byEvent,
      tool,
      user,
      tenant,
      resource,
      inputHash,
      suppliedHash,
      requestHash: hash('sha256', JSON.stringify(bound)).slice(0, 24),
      recorded: recordedFields(toolConfig, input),
      context: vault.seal(actionId, context?.json),
      repeatKey:
        terms && settings.denialCooldownMs > 0
          ? this.terms.keyFor(facts, 'repeat', tool, user, resource, suppliedHash ?? inputHash)
          : undefined,
      supersedeKey: supersedeKey && this.terms.keyFor(facts, 'supersede', supersedeKey),
    }

    // An allowed call needs a copy only if its caller may not have the input that is to run.
    const isOutOfHand = policy.effect === 'allow' && (byEvent || suppliedHash !== undefined)
    if (toolConfig.reviewCopy !== false && (policy.effect === 'ask' || isOutOfHand)) {
      plan.copy = await this.copies.keep(actionId, {
        json: input.json,
        summary: summaryOf(toolConfig, input, this.runtime.onFailure),
      })
    }

    const reply = await this.ledger.send(
      {
        type: 'plan',
        actionId,
        plan,
        ttlMs: Math.min(expiresInMs ?? Infinity, settings.actionTtlMs),
        policy,
        terms,
        cooldownMs: settings.denialCooldownMs,
        amounts: terms && amountsOf(terms, input),
        grant: { callId, ttlMs: settings.capabilityTtlMs },
      },
      deadline,
    )
    return this.presenter.prepared(reply)
  }

  private async assess(
    sender: Principal,
    request: ActionRequest,
  ): Promise<Judgement & { tenant?: string; input: NormalInput }> {
    const { tool, user, resource, tenant = sender.tenant } = request
    if (sender.tenant !== undefined && tenant !== sender.tenant) {
      throw new HoldpointError('forbidden', `The token is bound to the tenant ${sender.tenant}`)
    }
    if (!this.config.mayActFor(sender.name, user)) {
      throw new HoldpointError('forbidden', `The agent ${sender.name} may not act for ${user}`)
    }
    const input = await normaliseInput(this.config, tool, request.input)
    const subject = { agent: sender.name, tool, user, tenant, resource, input: valueOf(input) }
    const { policy, asking } = await judge(this.config, subject, this.runtime.onFailure)
    return { policy, asking, tenant, input }
  }
}
