import { mkdir } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import type { Logger } from 'pino'
import { execute, takeWork, type Running, type Session, type Worker } from '#client'
import { checkVariables } from '#pipelines'
import { clip, HoldpointError, limits, messageOf, RUN_TOOL } from '#protocol'
import { makeFolder, removeFolder, sweepFolders } from './folders.js'
import { persist } from './reporter.js'
import { Segment } from './segment.js'
import { inheritedEnvironment } from './variables.js'

export interface RunnerOptions {
  slots: number
  /** Where segments get their folders. */
  work: string
  /** The names of the runner's own variables that steps also get. */
  env: string[]
  log: Logger
}

type Saved = { variables?: Record<string, string> }

/** No runner could continue from these. */
const HOPELESS = new Set(['checkpoint_damaged', 'input_unavailable'])

/** Executes the segments of an agent's runs. It holds nothing about a run that is not executing here. */
export async function startRunner(session: Session, { slots, work, env, log }: RunnerOptions): Promise<Worker> {
  const inherited = inheritedEnvironment(env)
  const parent = resolve(work)
  await sweepFolders(parent)

  async function continueRun(actionId: string, folder: string): Promise<void> {
    const workspace = join(folder, 'workspace')
    const { runId } = await session.call('get', { actionId })
    const run = await session.call('getRun', { runId: runId! })
    const perform = async (execution: Running<Saved>): Promise<void> => {
      const saved = actionId === run.actionIds[0] ? execution.input : (execution.checkpoint?.state as Saved)
      const variables = checkVariables(saved.variables ?? {})
      await mkdir(workspace, { recursive: true })
      log.info({ runId, actionId }, 'Started a segment')
      const segment = new Segment(session, { run, execution, variables, folder, inherited })
      let outcome = 'failed'
      try {
        outcome = await segment.execute()
      } finally {
        log.info({ runId, outcome, exit: await segment.close() }, 'Ended a segment')
      }
    }
    await execute(session, { actionId, asRunner: true }, perform, { workspace })
  }

  /** The slot is free once this resolves. An action that was not consumed is offered again. */
  async function occupy(actionId: string): Promise<void> {
    const folder = await makeFolder(parent)
    try {
      await continueRun(actionId, folder)
    } catch (error) {
      // This ends only an action that has not started, so it cannot harm a run that another runner has taken.
      if (error instanceof HoldpointError && HOPELESS.has(error.code)) {
        const reason = clip(error.message, limits.textLength)
        await persist(session, () => session.call('cancel', { actionId, reason }))
      }
      throw error
    } finally {
      await removeFolder(folder)
    }
  }

  const onError = (error: unknown, actionId?: string): void => log.warn({ actionId }, messageOf(error))
  return takeWork(session, [RUN_TOOL], { concurrency: slots, onError }, (actionId) =>
    occupy(actionId).catch((error: unknown) => onError(error, actionId)),
  )
}
