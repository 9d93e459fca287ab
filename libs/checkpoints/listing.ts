import type { Entry } from './format.js'

const ENTRIES_PER_PAGE = 500

/**
 * A workspace's entries, kept as JSON outside the heap. V8 lets garbage grow to a multiple of what is alive, so as objects
 * 100,000 of them would cost a transfer 100 MB.
 */
export class Listing implements Iterable<Entry> {
  length = 0
  /** Of all the files' contents. */
  bytes = 0
  private readonly pages: Buffer[] = []
  private open: Entry[] = []

  /** Gives how many there now are. */
  add(entry: Entry): number {
    this.bytes += entry.size
    if (this.open.push(entry) === ENTRIES_PER_PAGE) {
      this.pages.push(Buffer.from(JSON.stringify(this.open)))
      this.open = []
    }
    return ++this.length
  }

  *[Symbol.iterator](): Iterator<Entry> {
    for (const page of this.pages) yield* JSON.parse(page.toString()) as Entry[]
    yield* this.open
  }
}
