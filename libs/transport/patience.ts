/** The part of the time that may go on one party's refused and repeated calls, and how much of it may go at once. */
const SHARE_OF_TIME = 0.2
const BURST_MS = 200

/**
 * Even a refusal has to read the call, so a sender that heeds none could still fill the service's time, and its socket.
 * Past an allowance its messages are dropped unread, which to a sender is like any lost message.
 */
export class Patience {
  /** When each party will have paid off what it wasted, on `performance.now()`'s clock. */
  private readonly evenAt = new Map<string, number>()

  isSpent(party: string, now: number): boolean {
    const evenAt = this.evenAt.get(party)
    if (evenAt === undefined) return false
    if (evenAt <= now) this.evenAt.delete(party)
    return (evenAt - now) * SHARE_OF_TIME > BURST_MS
  }

  spend(party: string, ms: number, now: number): void {
    // A pause of this process is not the sender's doing.
    this.evenAt.set(party, Math.max(this.evenAt.get(party) ?? 0, now) + Math.min(ms, BURST_MS) / SHARE_OF_TIME)
  }
}
