interface Flight<Result> {
  result: Promise<Result>
  /** The newest caller's, which is the last to abort. */
  signal: AbortSignal
}

/** Callers in one process who want the same thing share one try. It goes on even if they all give up. */
export class Flights<Result> {
  private readonly flights = new Map<string, Flight<Result>>()

  join(key: string, signal: AbortSignal, work: (isWanted: () => boolean) => Promise<Result>): Promise<Result> {
    const result =
      this.flights.get(key)?.result ??
      work(() => !(this.flights.get(key)?.signal ?? signal).aborted).finally(() => this.flights.delete(key))
    this.flights.set(key, { result, signal })
    return result
  }

  async landed(): Promise<void> {
    await Promise.allSettled([...this.flights.values()].map(({ result }) => result))
  }
}
