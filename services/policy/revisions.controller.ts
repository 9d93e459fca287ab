import { Controller, type OnApplicationBootstrap } from '@nestjs/common'
import { EventPattern } from '@nestjs/microservices'
import { judge, normaliseInput, valueOf } from '#config'
import type { Revision } from '#lifecycle'
import { clip, errorFrom, HoldpointError, streamOf } from '#protocol'
import { changedPaths } from '#review'
import { Presenter, ReviewCopies, Runtime, type ReviseCall } from '#service'
import { REVISE_OPERATION, serviceRoute } from '#topology'
import { answerEach, type Call } from '#transport'
import { narrow } from './assessor.js'
import { askInstead, isLimited } from './charges.js'
import { recordedFields, summaryOf } from './disclosure.js'
import { TermsWriter } from './terms.js'

const MAX_PATHS_KEPT = 50
const MAX_PATH_LENGTH = 100

/** An approver's edit passes the schema and policy just as the agent's input did. */
@Controller()
export class RevisionsController implements OnApplicationBootstrap {
  constructor(
    private readonly runtime: Runtime,
    private readonly copies: ReviewCopies,
    private readonly presenter: Presenter,
    private readonly terms: TermsWriter,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    await this.runtime.transport.attach(REVISE_OPERATION, serviceRoute(REVISE_OPERATION))
  }

  @EventPattern(REVISE_OPERATION)
  revisions(calls: Call<ReviseCall>[]): void {
    answerEach(calls, ({ data }) => this.revise(data))
  }

  /** Gives `null` when the edit changes nothing. */
  private async revise({ action, input: edited }: ReviseCall): Promise<Revision | null> {
    const { config, onFailure } = this.runtime
    const { actionId } = action
    const { tool, askedBy, inputHash: previousHash } = action.plan
    const before = await this.copies.read(action)
    if (!before)
      throw new HoldpointError('input_unavailable', `${tool} keeps no review copy, so its input cannot be edited`)
    const input = await normaliseInput(config, tool, edited)
    if (input.hash === previousHash || input.suppliedHash === previousHash) return null

    const facts = this.presenter.subject(action, valueOf(input))
    const judged = await judge(config, facts, onFailure)
    // An edit reserves nothing, so it must not earn the terms of a call that is within its limits.
    const judgement = isLimited(judged.rule)
      ? askInstead(judged.rule, `Not counted against the limit of rule ${judged.rule.position}`, config.policyVersion)
      : judged
    // The sub-agent's rules are in its own process, so its wish for an approval holds whatever the edit.
    const { policy, asking } = askedBy ? narrow(judgement, { effect: 'ask', by: askedBy }) : judgement
    if (policy.effect === 'deny') {
      const message = `Policy denies the edited input${policy.reason ? `: ${policy.reason}` : ''}. The action is unchanged.`
      throw errorFrom({ code: 'policy_denied', message, actionId, reason: policy.reason })
    }
    const toolConfig = config.tool(tool)
    const changed = changedPaths(before.input, valueOf(input))
      .slice(0, MAX_PATHS_KEPT)
      .map((path) => clip(path, MAX_PATH_LENGTH))
    return {
      previousHash,
      inputHash: input.hash,
      changed: this.presenter.vault.seal(actionId, JSON.stringify(changed)),
      recorded: recordedFields(toolConfig, input),
      copy: await this.copies.keep(actionId, { json: input.json, summary: summaryOf(toolConfig, input, onFailure) }),
      policy,
      terms: asking && this.terms.termsFor(asking, { ...facts, stream: streamOf(actionId), input }),
    }
  }
}
