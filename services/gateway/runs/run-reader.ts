import { Injectable } from '@nestjs/common'
import { maySee, type ActionState, type Viewer } from '#lifecycle'
import {
  HoldpointError,
  noSuchRun,
  RUN_TOOL,
  runIdOf,
  submissionOf,
  type Page,
  type RequestOf,
  type Run,
  type RunSummary,
} from '#protocol'
import { LedgerClient, Presenter } from '#service'
import { ActionReader } from '../reading/action-reader.js'
import { runOf } from './run-view.js'

const GATEWAY = { role: 'relay', name: 'gateway' } as const

@Injectable()
export class RunReader {
  constructor(
    private readonly actions: ActionReader,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
  ) {}

  /** Whoever may see one of a run's actions may see the run. */
  async get(viewer: Viewer, runId: string, deadline: number): Promise<Run> {
    const run = await this.find(runId, (action) => maySee(viewer, action), deadline)
    return viewer.role === 'auditor' ? { ...run, definition: undefined } : run
  }

  async find(
    runId: string,
    isVisible: (action: ActionState) => boolean | Promise<boolean>,
    deadline: number,
  ): Promise<Run> {
    const chain = await this.chainOf(runId, deadline)
    for (const action of chain) if (await isVisible(action)) return runOf(chain, this.presenter)
    throw noSuchRun(runId)
  }

  async list(viewer: Viewer, filter: RequestOf<'listRuns'>, deadline: number): Promise<Page<RunSummary>> {
    const { items, nextCursor } = await this.actions.page(viewer, { ...filter, tool: RUN_TOOL }, deadline)
    const runs = await Promise.all(items.map(({ actionId }) => this.get(viewer, runIdOf(actionId), deadline)))
    return { items: runs.map(({ steps, actionIds, definition, ...summary }) => summary), nextCursor }
  }

  private async chainOf(runId: string, deadline: number): Promise<ActionState[]> {
    const chain: ActionState[] = []
    for (let actionId: string | undefined = submissionOf(runId); actionId; actionId = chain.at(-1)!.segment?.next) {
      const { action } = await this.ledger
        .send({ type: 'read', actionId, viewer: GATEWAY }, deadline)
        .catch((error: unknown) => {
          throw error instanceof HoldpointError && error.code === 'not_found' ? noSuchRun(runId) : error
        })
      if (action.plan.run?.runId !== runId) throw noSuchRun(runId)
      chain.push(action)
    }
    return chain
  }
}
