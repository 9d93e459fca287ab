import type { ServerResponse } from 'node:http'
import type { WireAnswer } from '#protocol'

/** The response to a pack: a line for each answer. Those that are ready together leave together, the last with the end. */
export class AnswerLines {
  private unsent = ''

  constructor(private readonly response: ServerResponse) {
    response.setHeader('content-type', 'application/jsonl')
    response.setHeader('cache-control', 'no-store')
    response.setHeader('x-accel-buffering', 'no')
  }

  write(answer: WireAnswer): void {
    if (this.unsent === '') process.nextTick(() => this.unsent && this.response.write(this.take()))
    this.unsent += `${JSON.stringify(answer)}\n`
  }

  end(): void {
    this.response.end(this.take())
  }

  private take(): string {
    const { unsent } = this
    this.unsent = ''
    return unsent
  }
}
