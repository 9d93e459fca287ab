import { existsSync, realpathSync } from 'node:fs'
import { dirname, relative } from 'node:path'
import { Gate } from '#client'
import { checkVariables, readPipeline } from '#pipelines'
import { HoldpointError, RUN_TOOL, runIdOf, whyNotReady } from '#protocol'
import { progressNotes } from '../commands/pause.js'
import type { Context } from '../context.js'
import { connectAgent } from './agent.js'
import { printOutput } from './watch.js'

export interface SubmitOptions {
  agent?: string
  user: string
  tenant?: string
  workspace?: string
  var?: Record<string, string>
  follow?: true
}

export async function submit(context: Context, file: string, options: SubmitOptions): Promise<void> {
  const { agent, user, tenant, workspace = dirname(file), follow } = options
  const pipeline = readPipeline(file)
  const variables = checkVariables({ ...pipeline.variables, ...options.var })
  const exclude = [...(pipeline.exclude ?? []), ...dataFoldersIn(workspace, context.folder.path)]
  const session = await connectAgent(context, agent)
  try {
    const prepared = await new Gate(session).prepareAction({
      tool: RUN_TOOL,
      input: { ...pipeline, variables },
      user,
      tenant,
      resource: pipeline.name,
      checkpoint: { workspace, exclude, onProgress: progressNotes() },
    })
    if (prepared.status === 'denied') throw whyNotReady(prepared)
    const runId = runIdOf(prepared.actionId)
    context.show({ runId }, () => runId)
    if (follow) await printOutput(context, session, runId, follow)
  } finally {
    await session.close()
  }
}

/** A gate's keys must never travel to a runner with the workspace. */
function dataFoldersIn(workspace: string, data: string): string[] {
  const path = [workspace, data].every(existsSync) ? relative(realpathSync(workspace), realpathSync(data)) : '..'
  if (path === '') throw new HoldpointError('usage', 'The workspace must not be the data folder')
  const isInside = path !== '..' && !path.startsWith('../')
  return ['.holdpoint/', ...(isInside ? [`/${path.replace(/[\\*?[\]]/g, '\\$&')}/`] : [])]
}
