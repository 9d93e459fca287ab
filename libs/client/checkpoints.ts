import type { Restored } from '#checkpoints'
import { assertFaithful, HoldpointError, limits, messageOf, type ActionRequest, type RestoreOptions } from '#protocol'
import { assertSendable, type Session } from './session.js'
import { emitWarning } from './warning.js'

/** Gives the request as the gate takes it, once its checkpoint is stored whole. */
export async function withUpload(session: Session, { checkpoint, ...request }: ActionRequest): Promise<ActionRequest> {
  assertSendable(request)
  const { state, workspace, exclude, onProgress, ...others } = checkpoint ?? {}
  const isList = exclude === undefined || (Array.isArray(exclude) && exclude.every((line) => typeof line === 'string'))
  if (Object.keys(others).length > 0 || !isList || (state === undefined && workspace === undefined)) {
    const message = 'checkpoint needs a state or a workspace, and may also have onProgress and a list to exclude'
    throw new HoldpointError('invalid_request', message)
  }
  assertFolder(workspace)
  if (state !== undefined) assertFaithful(state, 'checkpoint.state', limits.stateBytes)
  // The caller may change its objects during the upload.
  const [fixed, json] = [JSON.parse(JSON.stringify(request)) as ActionRequest, JSON.stringify(state)]
  const { save } = await import('#checkpoints')
  return { ...fixed, upload: await save(session, { workspace, exclude, onProgress }, json) }
}

export async function restoreCheckpoint(
  session: Session,
  actionId: string,
  options: RestoreOptions,
): Promise<Restored & { digest: string }> {
  assertFolder(options.workspace)
  const [{ restore }, { checkpoint }] = await Promise.all([import('#checkpoints'), session.call('get', { actionId })])
  return { digest: checkpoint!.digest, ...(await restore(session, actionId, checkpoint!, options)) }
}

/** Never throws, since what became of the tool matters more to the caller. */
export async function discard({ workspace }: Restored): Promise<void> {
  await workspace?.remove().catch((error: unknown) => {
    emitWarning('HOLDPOINT_WORKSPACE_LEFT', `${workspace.root} was not cleared: ${messageOf(error)}`)
  })
}

/** An unset variable must not turn the working folder into the workspace. */
function assertFolder(workspace: unknown): void {
  if (workspace !== undefined && (typeof workspace !== 'string' || workspace === ''))
    throw new HoldpointError('invalid_request', 'workspace must be the path of a folder')
}
