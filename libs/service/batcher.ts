interface Waiting<Item, Result> {
  item: Item
  resolve(result: Result): void
  reject(error: unknown): void
}

/** Does one piece of I/O at a time, for everything that arrived while the one before was in flight. */
export class Batcher<Item, Result> {
  private queue: Waiting<Item, Result>[] = []
  private isRunning = false

  constructor(
    /** Gives one result for each item, in order. */
    private readonly work: (items: Item[]) => Promise<Result[]>,
    private readonly limit: { max: number; sizeOf(item: Item): number },
  ) {}

  add(item: Item): Promise<Result> {
    if (!this.isRunning) setImmediate(() => void this.run())
    this.isRunning = true
    return new Promise((resolve, reject) => this.queue.push({ item, resolve, reject }))
  }

  private async run(): Promise<void> {
    while (this.queue.length > 0) {
      let size = 0
      const overflow = this.queue.findIndex(
        ({ item }, index) => (size += this.limit.sizeOf(item)) > this.limit.max && index > 0,
      )
      const batch = this.queue.splice(0, overflow < 0 ? this.queue.length : overflow)
      try {
        const results = await this.work(batch.map(({ item }) => item))
        batch.forEach((waiting, index) => waiting.resolve(results[index]!))
      } catch (error) {
        for (const waiting of batch) waiting.reject(error)
      }
    }
    this.isRunning = false
  }
}
