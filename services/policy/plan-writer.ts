import { hash } from 'node:crypto'
import { Injectable } from '@nestjs/common'
import { Config, hashInput, valueOf } from '#config'
import type { Plan } from '#lifecycle'
import { limits, type ActionRequest, type Principal } from '#protocol'
import { CheckpointStore, Presenter } from '#service'
import type { Assessment } from './assessor.js'
import { recordedFields } from './disclosure.js'
import { shapeOf } from './shape.js'
import { TermsWriter, type Request } from './terms.js'

/** Writes down what is fixed when an action is planned, sealing or hashing what must stay private. */
@Injectable()
export class PlanWriter {
  constructor(
    private readonly config: Config,
    private readonly checkpoints: CheckpointStore,
    private readonly presenter: Presenter,
    private readonly terms: TermsWriter,
  ) {}

  describe(
    actionId: string,
    sender: Principal,
    request: ActionRequest,
    { subject, input, observed }: Assessment,
    facts: Request,
  ): Plan {
    const { vault } = this.presenter
    const { agent, tool, user, tenant, resource, connection, scopes, delegates } = subject
    const { expiresInMs, supersedeKey, delegation } = request
    const { hash: inputHash, suppliedHash } = input
    const toolConfig = this.config.tool(tool)
    const context =
      request.context === undefined ? undefined : hashInput(request.context, 'context', limits.contextBytes)
    // The rest is on the receipt anyway, but a plain hash would let these be guessed.
    const hidden =
      (context ?? supersedeKey ?? request.scopes) && vault.name('request', context?.hash, supersedeKey, request.scopes)
    const bound = [
      tool,
      suppliedHash ?? inputHash,
      user,
      tenant,
      resource,
      expiresInMs,
      request.connection,
      delegates,
      hidden,
      // Only that there is one: no two archives of a workspace need be the same.
      ...(request.upload ? ['checkpoint'] : []),
      ...(request.run ? [request.run.after] : []),
    ]
    return {
      agent,
      tokenId: sender.tokenId,
      byEvent: undefined,
      delegates,
      askedBy: delegation?.effect === 'ask' ? delegation.by : undefined,
      tool,
      user,
      tenant,
      resource,
      inputHash,
      suppliedHash,
      requestHash: hash('sha256', JSON.stringify(bound)).slice(0, 24),
      recorded: recordedFields(toolConfig, input),
      context: vault.seal(actionId, context?.json),
      connection,
      scopes: vault.seal(actionId, scopes?.join(' ')),
      hosted: toolConfig.execute && true,
      wakes: this.config.agent(agent)!.callback && true,
      observation: observed && {
        effect: observed.effect,
        rule: observed.rule,
        shape: vault.seal(actionId, JSON.stringify(shapeOf(valueOf(input)))),
      },
      repeatKey: undefined,
      supersedeKey: supersedeKey && this.terms.keyFor(facts, 'supersede', supersedeKey),
      copy: undefined,
      checkpoint: request.upload && this.checkpoints.describe(sender, request.upload),
    }
  }
}
