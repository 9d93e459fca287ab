import { Injectable } from '@nestjs/common'
import type { ActionState, Command } from '#lifecycle'
import { streamOf } from '#protocol'
import { ledgerOperation } from '#topology'
import { Runtime } from './runtime.js'

/** A lifecycle command, with what only the ledger can do for it. */
export type LedgerCall = Command & {
  /** For `use`: the ledger checks it, and turns it into a generation. */
  capability?: string
  /** For `read`: how long to wait while the action is pending. */
  waitMs?: number
  /** The reply leaves out the action, unless it is needed to say why the action is not ready. */
  brief?: true
}

export interface LedgerReply {
  action: ActionState
  /** The commits that hold the action's receipts. Only `read` gives them. */
  commits?: number[]
  capability?: string
  needsClearance?: true
  /** Whether `execution.started` is on record. */
  started?: boolean
  /** The action cannot run; its state says why. */
  notReady?: true
}

/** How the other services reach the one writer. A reply follows the commit that it reports. */
@Injectable()
export class LedgerClient {
  constructor(private readonly runtime: Runtime) {}

  /** Throws if the lifecycle refuses. */
  send(command: LedgerCall, deadline: number): Promise<LedgerReply> {
    return this.call(streamOf(command.actionId), command, deadline) as Promise<LedgerReply>
  }

  /** The same, for a caller that has no use for the action's state when all goes well. */
  sendBriefly(command: LedgerCall, deadline: number): Promise<Partial<LedgerReply>> {
    return this.send({ brief: true, ...command }, deadline)
  }

  /** Resolves once the read model shows everything that the stream's ledger has answered. */
  async sync(stream: string, deadline: number): Promise<void> {
    await this.call(stream, { type: 'sync' }, deadline)
  }

  private call(stream: string, data: object, deadline: number): Promise<unknown> {
    return this.runtime.caller.call(ledgerOperation(stream), JSON.stringify(data), deadline - performance.now())
  }
}
