import { Injectable } from '@nestjs/common'
import { KeyValue } from '#nats'
import { assignmentBucket } from '#topology'
import { Runtime } from '../runtime.js'

/**
 * Which receipt stream each agent writes to. It is fixed at the agent's first action: after a move, the other
 * stream's ledger would not know the idempotency keys that the agent has used.
 */
@Injectable()
export class StreamAssignments {
  private readonly streams = new Map<string, Promise<string>>()

  constructor(private readonly runtime: Runtime) {}

  streamOf(agent: string): Promise<string> {
    let stream = this.streams.get(agent)
    if (!stream) {
      this.streams.set(agent, (stream = this.assign(agent)))
      stream.catch(() => this.streams.delete(agent))
    }
    return stream
  }

  private async assign(agent: string): Promise<string> {
    const { config, jetStream, log } = this.runtime
    const wanted = config.agent(agent)!.stream
    const bucket = await KeyValue.open(jetStream, assignmentBucket)
    const stream = (await bucket.create(agent, wanted)) ? wanted : (await bucket.get(agent))!
    if (stream !== wanted)
      log.warn(`${agent} stays on the stream ${stream}, where its first action was; "${wanted}" is ignored`)
    return stream
  }
}
