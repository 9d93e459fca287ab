import type { Recorded } from '#lifecycle'
import { HoldpointError } from '#protocol'
import type { Position } from '#read-model'
import { ChainVerifier, GENESIS, tipOf } from '#receipts'
import type { TermContext } from '../leading/term.js'
import type { LossWatch } from '../losses/loss-watch.js'
import type { ActionStore } from './action-store.js'
import { signPosition, type Projector } from './projector.js'
import { evolveAll, Unplanned } from './replay-step.js'

const EMPTY: Position = { commit: 0, ...GENESIS }
const RECEIPTS_PER_STEP = 4000
const PROGRESS_MS = 1000

/** Where the read model stands in the log. One that is missing or has been edited is emptied. */
export async function findStart(context: TermContext, losses: LossWatch): Promise<Position> {
  const { stream, rows, logReader, checker, signer, runtime } = context
  const stored = await rows.position()
  const last = await logReader.lastCommit(stream)
  const keyId = last === 0 ? checker.keyId : tipOf(await logReader.commit(stream, last)).keyId
  if (!checker.mayFollow(keyId, signer.keyId)) {
    const message = `The log of the stream ${stream} is signed with the key ${keyId}, but ${runtime.keys.path} holds ${checker.keyId}`
    throw new HoldpointError('key_mismatch', message)
  }
  if (!stored) return empty(context)

  const isInLog =
    stored.commit === 0 ||
    (stored.commit <= last && tipOf(await logReader.commit(stream, stored.commit)).hash === stored.hash)
  const isGenuine = signPosition(context, stored).mac === stored.mac
  if (isInLog) return isGenuine ? { commit: stored.commit, seq: stored.seq, hash: stored.hash } : empty(context)
  if (!isGenuine) {
    const message = `The read model has seen receipt ${stored.seq} of the stream ${stream}, which this log does not hold, and was not written with these keys. Give each gate a database of its own.`
    throw new HoldpointError('log_behind', message)
  }
  await losses.haltUnlessAccepted('The read model', stored)
  return empty(context)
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
    const { changed, forgotten } = await evolveAll(store, step).catch((error: unknown) => {
      // A row was pruned just as its action got one more receipt, and the ledger died before it wrote the row again.
      if (error instanceof Unplanned && start.commit > 0)
        return discardReadModel(context, `no row of ${error.actionId}`)
      throw error
    })
    if (forgotten.length > 0) {
      await projector.sync()
      const rows = forgotten.map((id) => ({ id }))
      await projector.checked(() => context.rows.forget(rows, projector.tip))
      await store.forget(forgotten)
    }
    store.accept(changed, { commit, seq: verifier.seq, hash: verifier.hash })
    step = []
    if (projector.isBehind) await projector.sync()
    if (performance.now() - reportedAt < PROGRESS_MS && !(isReporting && commit === last)) continue
    isReporting = true
    reportedAt = performance.now()
    report(commit)
  }
  await projector.sync()
}
