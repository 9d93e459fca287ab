import { Injectable } from '@nestjs/common'
import { Config, valueOf } from '#config'
import type { RunLink } from '#lifecycle'
import { pipelineSchema } from '#pipelines'
import {
  HoldpointError,
  RUN_TOOL,
  runIdOf,
  streamOf,
  submissionOf,
  type ActionRequest,
  type Definition,
} from '#protocol'
import { validate } from '#schemas'
import { LedgerClient, Presenter } from '#service'
import type { Assessment } from './assessor.js'

const refusal = (message: string): Error => new HoldpointError('invalid_request', message)

/** Says what part, if any, a request has in a run. */
@Injectable()
export class RunLinks {
  constructor(
    private readonly config: Config,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  async linkOf(
    actionId: string,
    { tool, run }: ActionRequest,
    { input, subject }: Assessment,
    deadline: number,
  ): Promise<RunLink> {
    const { vault } = this.presenter
    const { execute, reviewCopy } = this.config.tool(tool)
    if (execute || reviewCopy === false)
      throw refusal(`A run cannot use ${tool}, because ${execute ? 'it is hosted' : 'its reviewCopy is off'}`)
    if (!run) {
      // The variables stay out of the log, since they may be secrets.
      const { name, steps, exclude } = validate(
        pipelineSchema,
        valueOf(input),
        'The pipeline is invalid',
        'invalid_input',
      )
      const definition = vault.seal(actionId, JSON.stringify({ steps, exclude }))
      return { runId: runIdOf(actionId), from: 0, name, definition }
    }

    const { runId, after, step } = run
    const submission = submissionOf(runId)
    if (streamOf(after) !== streamOf(actionId)) throw refusal(`${after} is not an action of this agent`)
    const viewer = { role: 'agent', name: subject.agent, tenant: subject.tenant } as const
    const { action } = await this.ledger.send({ type: 'read', actionId: submission, viewer }, deadline)
    const pinned = vault.open(submission, action.plan.run?.definition)
    if (tool === RUN_TOOL || !pinned || (JSON.parse(pinned) as Definition).steps[step]?.approval?.tool !== tool)
      throw refusal(`The pinned definition of ${runId} has no approval of ${tool} at this step`)
    return { runId, from: step + 1, after }
  }
}
