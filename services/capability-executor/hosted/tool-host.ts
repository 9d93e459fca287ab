import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnModuleDestroy } from '@nestjs/common'
import pLimit, { type LimitFunction } from 'p-limit'
import { Config, hostedLimits } from '#config'
import { clip, DEFAULT_TIMEOUT_MS, HoldpointError, isTransient, limits, type Execution } from '#protocol'
import { LedgerClient, Presenter, type JobCall } from '#service'
import { attemptOf, Launcher } from '../launcher.js'
import { Results } from './results.js'
import { runTool, type TryResult } from './tries.js'

const MASK = '***'
const RETRY_MS = 500
const REPORT_FOR_MS = 3_600_000

const soon = (): number => performance.now() + DEFAULT_TIMEOUT_MS

/** Runs hosted tools. It is an attempt like any agent's, so the lifecycle keeps it to once whatever the ledger repeats. */
@Injectable()
export class ToolHost implements OnModuleDestroy {
  private readonly queues = new Map<string, LimitFunction>()
  private isStopping = false

  constructor(
    private readonly config: Config,
    private readonly launcher: Launcher,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
    private readonly results: Results,
  ) {}

  onModuleDestroy(): void {
    this.isStopping = true
  }

  /** The capability is consumed only when there is room to run, so a crash leaves what was queued untouched. */
  run(job: JobCall, deadline: number): Promise<boolean> {
    let queue = this.queues.get(job.tool)
    if (!queue) this.queues.set(job.tool, (queue = pLimit(hostedLimits(this.config.tool(job.tool)).concurrency)))
    return queue(async () => {
      // By now the ledger has sent the job again, and that call has its own place in the queue.
      if (this.isStopping || performance.now() > deadline) return false
      const execution = await this.launch(job)
      if (execution) await this.report(job, execution, await runTool(this.config.tool(job.tool), execution))
      return true
    })
  }

  private async launch({ actionId, agent, tool }: JobCall): Promise<Execution | undefined> {
    const attemptId = randomUUID()
    const { policyTimeoutMs, credentialTimeoutMs } = this.config.settings
    try {
      if (!this.config.tool(tool).execute)
        throw new HoldpointError('config_invalid', `${tool} is no longer a hosted tool`)
      const launch = {
        callId: attemptId,
        viewer: { role: 'agent', name: agent },
        request: { actionId, attemptId },
        isHost: true,
      } as const
      return await this.persist(() =>
        this.launcher.launch({ deadline: soon() + 2 * policyTimeoutMs + credentialTimeoutMs, ...launch }),
      )
    } catch (error) {
      if (!(error instanceof HoldpointError) || isTransient(error)) throw error
      // No agent is there to hear a refusal and try again. If the action is still open, it ends here, with the cause.
      const cause = this.presenter.vault.seal(actionId, error.message)
      await this.ledger.sendBriefly({ type: 'abort', actionId, code: error.code, cause }, soon())
      return undefined
    }
  }

  private async report(job: JobCall, execution: Execution, outcome: TryResult): Promise<void> {
    const { actionId, attemptId } = execution
    const viewer = { role: 'agent', name: job.agent } as const
    const json = outcome.status === 'succeeded' ? jsonOf(outcome.result) : undefined
    const result =
      json === undefined
        ? undefined
        : await this.persist(() => this.results.keep(actionId, withoutToken(json, execution)))
    const said =
      outcome.status === 'succeeded'
        ? undefined
        : clip(withoutToken(outcome.cause, execution).toWellFormed(), limits.textLength)
    const report = {
      type: 'report',
      actionId,
      viewer,
      attempt: attemptOf(attemptId),
      status: outcome.status,
      result,
      cause: this.presenter.vault.seal(actionId, said),
    } as const
    await this.persist(() => this.ledger.sendBriefly(report, soon()))
    if (outcome.status !== 'unknown') return
    // Only a late success is news. If an operator has settled it meanwhile, their word stands.
    outcome.late
      ?.then((late) => (late.status === 'succeeded' ? this.report(job, execution, late) : undefined))
      .catch(() => undefined)
  }

  /** This process alone holds the attempt, so it outwaits a ledger that is down. */
  private async persist<Result>(work: () => Promise<Result>): Promise<Result> {
    for (const until = performance.now() + REPORT_FOR_MS; ; await sleep(RETRY_MS)) {
      try {
        return await work()
      } catch (error) {
        if (!isTransient(error) || this.isStopping || performance.now() > until) throw error
      }
    }
  }
}

/** Services echo credentials in their answers and errors, and the agent is never to have this one. */
function withoutToken(text: string, { token }: Execution): string {
  return token ? text.replaceAll(token, MASK).replaceAll(JSON.stringify(token).slice(1, -1), MASK) : text
}

function jsonOf(result: unknown): string | undefined {
  try {
    return JSON.stringify(result ?? null)
  } catch {
    return undefined
  }
}
