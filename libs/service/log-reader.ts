import { Injectable } from '@nestjs/common'
import { HoldpointError } from '#protocol'
import { ALL_LOGS, logStream, receiptStreamOf } from '#topology'
import { Runtime } from './runtime.js'

const READ_AHEAD = 16

/** Reads commits as they are stored. Whoever acts on them checks them first. */
@Injectable()
export class LogReader {
  constructor(private readonly runtime: Runtime) {}

  /** The receipt streams that have a log. */
  async streams(): Promise<string[]> {
    return (await this.runtime.jetStream.streamsUnder(ALL_LOGS)).map(receiptStreamOf).sort()
  }

  lastCommit(stream: string): Promise<number> {
    return this.runtime.jetStream.lastSequence(logStream(stream).name)
  }

  async commit(stream: string, commit: number): Promise<string> {
    const stored = await this.runtime.jetStream.read(logStream(stream).name, commit)
    if (stored) return stored.bytes.toString()
    throw new HoldpointError('chain_broken', `Commit ${commit} is missing from the log of the stream ${stream}`)
  }

  /** The commits after `after`, up to and including `last`. */
  async *commits(stream: string, after: number, last: number): AsyncGenerator<{ commit: number; text: string }> {
    const ahead: Promise<string>[] = []
    for (let commit = after + 1, requested = after; commit <= last; commit++) {
      while (requested < last && ahead.length < READ_AHEAD) {
        const read = this.commit(stream, ++requested)
        // Its failure surfaces when its turn comes, and not at all if the reader stops first.
        read.catch(() => undefined)
        ahead.push(read)
      }
      yield { commit, text: await ahead.shift()! }
    }
  }
}
