import { Injectable } from '@nestjs/common'
import type { ActionState, Command, Usable } from '#lifecycle'
import { invalidCapability, noSuchAction, streamOf, type Pending } from '#protocol'
import { ledgerOperation } from '#topology'
import { LogReader } from './log-reader.js'
import { Runtime } from './runtime.js'
import type { WorkCall } from './service-calls.js'

/** A lifecycle command, with what only the ledger can do for it. */
export type LedgerCall = Command & {
  /** For `use`: the ledger checks it, and turns it into a generation. */
  capability?: string
  /** For `read`: how long to wait while the action is pending. */
  waitMs?: number
  /** For `read`: wait on until it has ended. */
  until?: 'ended'
  /** The reply leaves out the action, unless it is needed to say why the action is not ready. */
  brief?: true
}

export interface LedgerReply {
  action: ActionState
  /** The commits that hold the action's receipts. Only `read` gives them. */
  commits?: number[]
  capability?: string
  needsClearance?: true
  /** The action cannot run; its state says why. */
  notReady?: true
}

/** `started` says that the caller's own attempt may go. */
/** `isInDoubt`: nothing was recorded, since its idempotency key may be one that a loss took. */
export type PlanReply = LedgerReply | { pending: Pending } | { started: true } | { isInDoubt: true }

export type UseReply =
  | (LedgerReply & { notReady: true })
  | {
      action: Usable
      needsClearance?: true
      /** Whether `execution.started` is on record. */
      started?: boolean
      notReady?: undefined
    }

/** A `brief` reply. */
export type BriefReply = (LedgerReply & { notReady: true }) | { started?: boolean; notReady?: undefined }

type ReplyTo<Call extends LedgerCall> = Call['type'] extends 'plan'
  ? PlanReply
  : Call['type'] extends 'use'
    ? UseReply
    : LedgerReply

/** How the other services reach the one writer. A reply follows the commit that it reports. */
@Injectable()
export class LedgerClient {
  /** The streams that have a ledger, or are about to. */
  private readonly streams: Set<string>

  constructor(private readonly runtime: Runtime) {
    this.streams = new Set(Object.values(runtime.config.settings.agents).map(({ stream }) => stream))
  }

  /** Throws if the lifecycle refuses. */
  send<Call extends LedgerCall>(command: Call, deadline: number): Promise<ReplyTo<Call>> {
    const stream = streamOf(command.actionId)
    const send = (): Promise<ReplyTo<Call>> => this.call(stream, command, deadline) as Promise<ReplyTo<Call>>
    return this.streams.has(stream) ? send() : this.findStream(stream, command).then(send)
  }

  /** The same, for a caller that has no use for the action's state when all goes well. */
  sendBriefly(command: LedgerCall, deadline: number): Promise<BriefReply> {
    return this.send(Object.assign(command, { brief: true }), deadline)
  }

  /** The action as it stands, for a service's own use. */
  async state(actionId: string, deadline: number): Promise<ActionState> {
    return (await this.send({ type: 'tick', actionId }, deadline)).action
  }

  work(stream: string, call: WorkCall, deadline: number): Promise<string[]> {
    return this.call(stream, call, deadline) as Promise<string[]>
  }

  /** Resolves once the read model shows everything that the stream's ledger has answered. */
  async sync(stream: string, deadline: number): Promise<void> {
    await this.call(stream, { type: 'sync' }, deadline)
  }

  /** The same for every stream. Gives their names. */
  async syncAll(deadline: number): Promise<string[]> {
    const streams = await new LogReader(this.runtime).streams()
    await Promise.all(streams.map((stream) => this.sync(stream, deadline)))
    return streams
  }

  /** A stream may have a log without being configured any more. One that has neither has no ledger to answer for it. */
  private async findStream(stream: string, { actionId, capability }: LedgerCall): Promise<void> {
    for (const found of await new LogReader(this.runtime).streams()) this.streams.add(found)
    if (!this.streams.has(stream)) throw capability === undefined ? noSuchAction(actionId) : invalidCapability()
  }

  private call(stream: string, data: object, deadline: number): Promise<unknown> {
    return this.runtime.caller.call(ledgerOperation(stream), JSON.stringify(data), deadline - performance.now())
  }
}
