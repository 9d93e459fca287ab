import { setTimeout as sleep } from 'node:timers/promises'
import type { Logger } from 'pino'
import type { JetStream } from '#nats'
import { HoldpointError, messageOf, REVOCATION_MS, type Sender } from '#protocol'
import { revocationStream, revocationSubject } from '#topology'
import { onBeat } from './beat.js'

const POLL_MS = 1000
/** For a clock on another machine that runs a little slow. */
const MARGIN_MS = 100
const PREFIX = revocationSubject('')

/**
 * The revoked tokens, as one process knows them. What it knows counts only for `REVOCATION_MS` from when it asked the
 * stream's leader, so a replica that is cut off, or wakes from a freeze, acts on no token until it has asked again.
 */
export class Revocations {
  /** When this process learned of each. */
  private readonly revoked = new Map<string, number>()
  private readonly listeners: ((tokenId: string) => void)[] = []
  private countRead = 0
  private currentUntil = 0
  private stopPolling?: () => void

  constructor(
    private readonly jetStream: JetStream,
    private readonly log: Logger,
  ) {}

  get isEmpty(): boolean {
    return this.revoked.size === 0
  }

  get isCurrent(): boolean {
    return performance.now() < this.currentUntil
  }

  async start(): Promise<void> {
    await this.jetStream.ensureStream(revocationStream)
    await this.refresh()
    let hasWarned = false
    const warn = (error: unknown): void => {
      if (hasWarned || this.isCurrent) return
      hasWarned = true
      this.log.warn(`No call is taken until the revoked tokens can be read. ${messageOf(error)}`)
    }
    // Polls may overlap, so that one whose answer is lost does not hold up the next.
    this.stopPolling = onBeat(POLL_MS, () => void this.refresh().then(() => (hasWarned = false), warn))
  }

  stop(): void {
    this.stopPolling?.()
  }

  has(tokenId: string): boolean {
    return this.revoked.has(tokenId)
  }

  onRevoked(listener: (tokenId: string) => void): void {
    this.listeners.push(listener)
  }

  /** Enough by itself only where a service will check again. */
  refuseKnown(tokenId: string): void {
    if (this.has(tokenId)) throw new HoldpointError('unauthenticated', `The token ${tokenId} has been revoked`)
  }

  /** An agent's plain subjects name no token. Closing its connection is what stops that one. */
  assertGood({ tokenId }: Sender): void {
    if (tokenId === undefined) return
    this.refuseKnown(tokenId)
    if (!this.isCurrent) throw new HoldpointError('unavailable', 'The revoked tokens cannot be read')
  }

  async refresh(): Promise<void> {
    const askedAt = performance.now()
    // The stream has one message for each token, so a list that came from a server which was behind is read again.
    if ((await this.jetStream.lastSequence(revocationStream.name)) !== this.countRead) {
      const subjects = await this.jetStream.subjectsOf(revocationStream.name, `${PREFIX}*`)
      for (const subject of subjects) this.learn(subject.slice(PREFIX.length))
      this.countRead = subjects.size
    }
    this.currentUntil = Math.max(this.currentUntil, askedAt + REVOCATION_MS)
  }

  /** Given a revocation that is on disk, resolves once no replica of any service can still be unaware of it and act. */
  async untilEverywhere(tokenId: string): Promise<void> {
    this.learn(tokenId)
    await sleep(Math.max(0, this.revoked.get(tokenId)! + REVOCATION_MS + MARGIN_MS - performance.now()))
  }

  private learn(tokenId: string): void {
    if (this.has(tokenId)) return
    this.revoked.set(tokenId, performance.now())
    for (const listener of this.listeners) listener(tokenId)
  }
}
