import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Injectable, type OnModuleDestroy } from '@nestjs/common'
import pLimit, { type LimitFunction } from 'p-limit'
import { Config, hostedLimits } from '#config'
import { clip, HoldpointError, isTransient, limits, type Execution } from '#protocol'
import { failureOf, jsonWithoutSecrets, withoutSecrets } from '#rules'
import { attemptOf, LedgerClient, Presenter, Runtime, usualDeadline, type JobCall } from '#service'
import { Launcher } from '../launcher.js'
import { Results } from './results.js'
import { runTool, type TryResult } from './tries.js'

/** Enough for a cluster's election, or a ledger's failover. */
const LAST_REPORT_MS = 10_000
const RETRY_MS = 500
const REPORT_FOR_MS = 3_600_000

/** Runs hosted tools. It is an attempt like any agent's, so the lifecycle keeps it to once whatever the ledger repeats. */
@Injectable()
export class ToolHost implements OnModuleDestroy {
  private readonly queues = new Map<string, LimitFunction>()
  /** For each action that waits for room, how to answer the newest call about it. */
  private readonly waiting = new Map<string, (isTaken: boolean) => void>()
  private readonly running = new Set<Promise<void>>()
  private isStopping = false

  constructor(
    private readonly runtime: Runtime,
    private readonly config: Config,
    private readonly launcher: Launcher,
    private readonly ledger: LedgerClient,
    private readonly presenter: Presenter,
    private readonly results: Results,
  ) {}

  /** Tools that have started finish, each within its own `timeoutMs`, so that a deployment leaves none unknown. */
  async onModuleDestroy(): Promise<void> {
    this.isStopping = true
    if (this.running.size > 0) this.runtime.log.info({ running: this.running.size }, 'Waiting for hosted tools to end')
    await Promise.all(this.running)
  }

  /**
   * Answers once the job is no longer due. The capability is consumed only when there is room to run, so a crash leaves
   * what was queued untouched. However often the ledger repeats a job, it has one place in the queue.
   */
  run(job: JobCall): Promise<boolean> {
    return new Promise((answer) => {
      const earlier = this.waiting.get(job.actionId)
      this.waiting.set(job.actionId, answer)
      if (earlier) return earlier(false)
      const queue = this.queues.getOrInsertComputed(job.tool, (tool) =>
        pLimit(hostedLimits(this.config.tool(tool)).concurrency),
      )
      void queue(async () => {
        const turn = this.takeTurn(job)
        this.running.add(turn)
        await turn
        this.running.delete(turn)
      })
    })
  }

  private async takeTurn(job: JobCall): Promise<void> {
    const answer = this.waiting.get(job.actionId)!
    this.waiting.delete(job.actionId)
    if (this.isStopping) return answer(false)
    try {
      const execution = await this.launch(job)
      answer(true)
      if (execution) await this.report(job, execution, await runTool(this.config.tool(job.tool), execution))
    } catch (error) {
      answer(false)
      this.runtime.onFailure(`Hosting ${job.actionId} failed: ${failureOf(error)}`, error)
    }
  }

  private async launch({ actionId, agent, tool }: JobCall): Promise<Execution | undefined> {
    const attemptId = randomUUID()
    const { policyTimeoutMs, credentialTimeoutMs } = this.config.settings
    try {
      if (!this.config.tool(tool).execute)
        throw new HoldpointError('config_invalid', `${tool} is no longer a hosted tool`)
      // Its tokens have stopped working, and the gate does not act for it either.
      if (!this.config.agent(agent)) throw new HoldpointError('forbidden', `The agent ${agent} is no longer configured`)
      const launch = {
        callId: attemptId,
        viewer: { role: 'agent', name: agent },
        request: { actionId, attemptId },
        isHost: true,
      } as const
      return await this.persist(() =>
        this.launcher.launch({ deadline: usualDeadline() + 2 * policyTimeoutMs + credentialTimeoutMs, ...launch }),
      )
    } catch (error) {
      if (!(error instanceof HoldpointError) || isTransient(error)) throw error
      // No agent is there to hear a refusal and try again. If the action is still open, it ends here, with the cause.
      const cause = this.presenter.vault.seal(actionId, error.message)
      await this.ledger.sendBriefly({ type: 'abort', actionId, code: error.code, cause }, usualDeadline())
      return undefined
    }
  }

  private async report(job: JobCall, execution: Execution, outcome: TryResult): Promise<void> {
    const { actionId, attemptId } = execution
    const viewer = { role: 'agent', name: job.agent } as const
    const json = outcome.status === 'succeeded' ? jsonOf(outcome.result, execution) : undefined
    // That it succeeded matters more than what it gave.
    const result =
      json === undefined
        ? undefined
        : await this.persist(() => this.results.keep(actionId, json)).catch(
            (error: unknown) => void this.runtime.onFailure(`The result of ${actionId} could not be kept`, error),
          )
    const said =
      outcome.status === 'succeeded'
        ? undefined
        : clip(withoutSecrets(outcome.cause, [execution.token]).toWellFormed(), limits.textLength)
    const report = {
      type: 'report',
      actionId,
      viewer,
      attempt: attemptOf(attemptId),
      status: outcome.status,
      result,
      cause: this.presenter.vault.seal(actionId, said),
    } as const
    await this.persist(() => this.ledger.sendBriefly(report, usualDeadline()))
    if (outcome.status !== 'unknown') return
    // Only a late success is news. If an operator has settled it meanwhile, their word stands.
    outcome.late
      ?.then((late) => (late.status === 'succeeded' ? this.report(job, execution, late) : undefined))
      .catch(() => undefined)
  }

  /** This process alone holds the attempt, so it outwaits a ledger that is down. */
  private async persist<Result>(work: () => Promise<Result>): Promise<Result> {
    for (const since = performance.now(); ; await sleep(RETRY_MS)) {
      try {
        return await work()
      } catch (error) {
        const patienceMs = this.isStopping ? LAST_REPORT_MS : REPORT_FOR_MS
        if (!isTransient(error) || performance.now() - since > patienceMs) throw error
      }
    }
  }
}

function jsonOf(result: unknown, { token }: Execution): string | undefined {
  try {
    return jsonWithoutSecrets(result ?? null, [token])
  } catch {
    return undefined
  }
}
