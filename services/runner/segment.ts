import { join } from 'node:path'
import { Gate, type Session } from '#client'
import { durationMs, substitute } from '#pipelines'
import { clip, limits, messageOf, type Execution, type Run, type StepDefinition } from '#protocol'
import type { StepResult } from './messages.js'
import { persist, Reporter } from './reporter.js'
import { SegmentProcess } from './segment-process.js'
import { withVariablesFrom } from './variables.js'

const DEFAULT_TIMEOUT = '1h'

export interface Assignment {
  run: Run
  execution: Execution<unknown>
  variables: Record<string, string>
  folder: string
  inherited: Record<string, string>
}

/** One stretch of a run, from its start or an approval to the next approval or its end. */
export class Segment {
  private readonly reporter: Reporter
  private process?: SegmentProcess
  private variables: Record<string, string>

  constructor(
    private readonly session: Session,
    private readonly assignment: Assignment,
  ) {
    const { actionId, attemptId } = assignment.execution
    this.reporter = new Reporter(session, { actionId, attemptId })
    this.reporter.stopped.addEventListener('abort', () => this.process?.stopStep())
    this.variables = assignment.variables
  }

  /** Throws if the run fails here. No step begins before its start is on record. */
  async execute(): Promise<'parked' | 'succeeded'> {
    const { run, execution } = this.assignment
    const from = run.steps.findIndex(({ actionId }) => actionId === execution.actionId) + 1
    for (const [step, definition] of [...run.definition!.steps.entries()].slice(from)) {
      const { name, approval } = definition
      if (!approval) this.process ??= new SegmentProcess(this.assignment.folder)
      await this.reporter.tell({ started: { step, name } })
      const result = await this.perform(step, definition).catch((error: unknown): StepResult => ({
        status: 'failed',
        reason: clip(messageOf(error), limits.textLength),
      }))
      if (!result) return 'parked'
      await this.reporter.tell({ ended: { step, ...result } })
      if (result.status === 'failed') throw new Error(`The step ${name} failed. ${result.reason}`)
    }
    return 'succeeded'
  }

  /** Gives the exit code of the segment's process, if it had one. */
  async close(): Promise<string | number | null | undefined> {
    this.reporter.close()
    return this.process?.end()
  }

  private async perform(step: number, definition: StepDefinition): Promise<StepResult | void> {
    this.reporter.stopped.throwIfAborted()
    return definition.approval ? this.park(step, definition.approval) : this.command(step, definition)
  }

  private async command(step: number, { name, run: script, env, timeout }: StepDefinition): Promise<StepResult> {
    const { run, execution, folder, inherited } = this.assignment
    const file = join(folder, 'variables')
    const order = {
      script: script!,
      timeoutMs: durationMs(timeout ?? DEFAULT_TIMEOUT),
      env: {
        HOME: join(folder, 'home'),
        TMPDIR: join(folder, 'tmp'),
        ...inherited,
        ...this.variables,
        ...env,
        HOLDPOINT_ENV: file,
        HOLDPOINT_RUN_ID: run.runId,
        HOLDPOINT_STEP: name,
        ...(execution.token && { HOLDPOINT_CONNECTION_TOKEN: execution.token }),
      },
    }
    let part = 0
    const result = await this.process!.run(
      order,
      (text) => void this.reporter.tell({ output: { step, part: part++, text } }),
    )
    if (result.status === 'succeeded') this.variables = await withVariablesFrom(file, this.variables)
    return result
  }

  /** Whatever policy says, the run is the gate's from here: it waits, is queued again, or has been denied. */
  private async park(step: number, approval: NonNullable<StepDefinition['approval']>): Promise<void> {
    const { session, variables } = this
    const { run, execution, folder } = this.assignment
    const { runId, user, tenant, definition } = run
    const { tool, input = {}, resource, expiresIn } = approval
    const request = {
      tool,
      user,
      tenant,
      input: substitute(input, variables),
      resource: substitute(resource, variables),
      expiresInMs: expiresIn === undefined ? undefined : durationMs(expiresIn),
      // A try whose answer was lost is found again by this. Nobody else can know it beforehand.
      idempotencyKey: execution.attemptId,
      run: { runId, after: execution.actionId, attemptId: execution.attemptId, step },
      checkpoint: { state: { variables }, workspace: join(folder, 'workspace'), exclude: definition!.exclude },
    }
    await persist(session, () => new Gate(session).prepareAction(request))
  }
}
