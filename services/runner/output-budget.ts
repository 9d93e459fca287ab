const PART_LENGTH = 16 * 1024
const HEAD_LENGTH = 1024 * 1024
const HEAD_PARTS = 2000
const TAIL_LENGTH = 64 * 1024
const FLUSH_MS = 500

/** Passes on the beginning of a step's output as it comes, and its end once it is over. What lies between is dropped. */
export class OutputBudget {
  private held = ''
  private sentLength = 0
  private sentParts = 0
  private dropped = 0
  private timer?: NodeJS.Timeout

  constructor(private readonly send: (text: string) => void) {}

  add(text: string): void {
    this.held += text
    if (this.sentLength >= HEAD_LENGTH || this.sentParts >= HEAD_PARTS) {
      this.dropped += Math.max(0, this.held.length - TAIL_LENGTH)
      this.held = this.held.slice(-TAIL_LENGTH)
    } else if (this.held.length >= PART_LENGTH) this.flush()
    else this.timer ??= setTimeout(() => this.flush(), FLUSH_MS)
  }

  end(): void {
    if (this.dropped > 0) this.held = `\n[${this.dropped} characters are left out]\n${this.held.toWellFormed()}`
    this.flush()
  }

  private flush(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    while (this.held) {
      const splitsPair = (this.held.codePointAt(PART_LENGTH - 1) ?? 0) > 0xffff
      const part = this.held.slice(0, splitsPair ? PART_LENGTH - 1 : PART_LENGTH)
      this.held = this.held.slice(part.length)
      this.sentLength += part.length
      this.sentParts++
      this.send(part)
    }
  }
}
