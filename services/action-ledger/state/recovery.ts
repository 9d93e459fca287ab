import { Draft, type Recorded } from '#lifecycle'
import { HoldpointError } from '#protocol'
import type { Position } from '#read-model'
import { ChainVerifier, GENESIS, tipOf } from '#receipts'
import type { TermContext } from '../leading/term.js'
import type { ActionStore } from './action-store.js'
import type { Entry } from './entry.js'
import { signPosition, type Projector } from './projector.js'
import { Stage, Unloaded } from './stage.js'

const EMPTY: Position = { commit: 0, ...GENESIS }
const RECEIPTS_PER_STEP = 4000
const PROGRESS_MS = 1000

/** Where the read model stands in the log. One that is missing or has been edited is emptied. */
export async function findStart(context: TermContext): Promise<Position> {
  const { stream, rows, logReader, checker, runtime } = context
  const stored = await rows.position()
  const last = await logReader.lastCommit(stream)
  const keyId = last === 0 ? checker.keyId : tipOf(await logReader.commit(stream, last)).keyId
  if (keyId !== checker.keyId) {
    const message = `The log of the stream ${stream} is signed with the key ${keyId}, but ${runtime.keys.path} holds ${checker.keyId}`
    throw new HoldpointError('key_mismatch', message)
  }
  if (!stored) return empty(context)

  const isInLog =
    stored.commit === 0 ||
    (stored.commit <= last && tipOf(await logReader.commit(stream, stored.commit)).hash === stored.hash)
  const isGenuine = signPosition(context, stored).mac === stored.mac
  if (isInLog) return isGenuine ? { commit: stored.commit, seq: stored.seq, hash: stored.hash } : empty(context)
  // Going on would make approvals that were spent usable again, and would erase the evidence that they were.
  throw new HoldpointError(
    'log_behind',
    `The read model has seen receipt ${stored.seq} of the stream ${stream}, which this log does not hold. ` +
      'Either the log has lost its tail, or the database belongs to another gate. ' +
      'Restore the whole log; or, to accept the loss, delete the read model.',
  )
}

async function empty(context: TermContext): Promise<Position> {
  await context.rows.reset(signPosition(context, EMPTY))
  return EMPTY
}

/** Someone else has written to the read model, so none of it is believed. The next term rebuilds it. */
export async function discardReadModel(context: TermContext, what: string): Promise<never> {
  const reason = new HoldpointError('unavailable', `The read model was changed from outside (${what}), and is rebuilt`)
  context.runtime.log.error({ stream: context.stream }, reason.message)
  await empty(context).finally(() => context.end(reason))
  throw reason
}

/** Checks and applies the commits that the read model does not have yet. */
export async function replay(context: TermContext, store: ActionStore, projector: Projector): Promise<void> {
  const { stream, logReader, checker, signal, runtime } = context
  const start = projector.tip
  const last = await logReader.lastCommit(stream)
  const verifier = new ChainVerifier(stream, checker, start)
  const report = (commit: number): void => {
    const percent = Math.floor(((commit - start.commit) / (last - start.commit)) * 100)
    runtime.log.info(
      { stream },
      `Rebuilding the read model from the log: ${percent}% (${verifier.seq - start.seq} receipts)`,
    )
  }
  let reportedAt = start.commit === 0 ? -Infinity : performance.now()
  let isReporting = false
  let step: { receipt: Recorded; commit: number }[] = []

  for await (const { commit, text } of logReader.commits(stream, start.commit, last)) {
    signal.throwIfAborted()
    for (const line of verifier.checkCommit(text)) step.push({ receipt: JSON.parse(line) as Recorded, commit })
    if (step.length < RECEIPTS_PER_STEP && commit < last) continue
    store.accept(await evolveAll(store, step), { commit, seq: verifier.seq, hash: verifier.hash })
    step = []
    if (projector.isBehind) await projector.sync()
    if (performance.now() - reportedAt < PROGRESS_MS && !(isReporting && commit === last)) continue
    isReporting = true
    reportedAt = performance.now()
    report(commit)
  }
  await projector.sync()
}

async function evolveAll(
  store: ActionStore,
  step: { receipt: Recorded; commit: number }[],
): Promise<Map<string, Entry>> {
  await Promise.all([...new Set(step.map(({ receipt }) => receipt.actionId))].map((actionId) => store.load(actionId)))
  const stage = new Stage(store)
  for (let next = 0; next < step.length;) {
    const { receipt, commit } = step[next]!
    try {
      const draft = new Draft(stage)
      draft.apply(receipt)
      stage.absorb(draft, commit)
      next++
    } catch (error) {
      if (!(error instanceof Unloaded)) throw error
      await store.load(error.id)
    }
  }
  return stage.changed
}
