import { randomUUID } from 'node:crypto'
import type { JetStream } from '#nats'
import { HoldpointError } from '#protocol'
import { HOLD_MS, holdStream, holdSubject, restoringStream } from '#topology'

const RENEW_MS = HOLD_MS / 12

/**
 * A sweeper asks this after it has decided what to delete, and before it deletes. If the answer is no, any backup reads
 * the log later, and so holds no action that needs those things.
 */
export async function isBackingUp(jetStream: JetStream): Promise<boolean> {
  await jetStream.ensureStream(holdStream)
  return (await jetStream.subjectsOf(holdStream.name, holdStream.subjects[0])).size > 0
}

/** Keeps the sweepers from deleting while `work` runs, and throws afterwards if there was a moment when they could. */
export async function withSweepersHeld<Result>(jetStream: JetStream, work: () => Promise<Result>): Promise<Result> {
  const subject = holdSubject(randomUUID())
  let heldUntil = Infinity
  let hasLapsed = false
  const renew = async (): Promise<void> => {
    const sentAt = Date.now()
    await jetStream.append(subject, '')
    hasLapsed ||= Date.now() > heldUntil
    heldUntil = sentAt + HOLD_MS
  }
  await jetStream.ensureStream(holdStream)
  await renew()
  const timer = setInterval(() => void renew().catch(() => undefined), RENEW_MS)
  try {
    const result = await work()
    if (!hasLapsed && Date.now() <= heldUntil) return result
    throw new HoldpointError('unavailable', 'The backup lost touch with NATS for too long to be consistent. Try again.')
  } finally {
    clearInterval(timer)
    await jetStream.purgeSubjects(holdStream.name, subject).catch(() => undefined)
  }
}

export async function assertNotRestoring(jetStream: JetStream): Promise<void> {
  if ((await jetStream.streamsUnder(restoringStream.subjects[0])).length === 0) return
  const message = 'A restore onto these servers is running, or was interrupted. Let `holdpoint restore` run to its end.'
  throw new HoldpointError('restore_incomplete', message)
}
