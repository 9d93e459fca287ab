import { Injectable } from '@nestjs/common'
import type { Subject } from '#config'
import { Vault } from '#keys'
import { deliveryDueAt, pendingOf, type ActionState, type ApprovalState, type Usable } from '#lifecycle'
import {
  isOpenStatus,
  type Action,
  type Approval,
  type ClosedStatus,
  type Delivery,
  type Edit,
  type Ending,
  type Json,
  type Prepared,
  type Shape,
} from '#protocol'
import type { LedgerReply } from './ledger-client.js'
import { Runtime } from './runtime.js'

/** Turns the ledger's state into what callers are told, opening what is sealed. */
@Injectable()
export class Presenter {
  readonly vault: Vault

  constructor(runtime: Runtime) {
    this.vault = new Vault(runtime.keys.read('data.key'))
  }

  action(state: ActionState): Action {
    const { actionId, status, createdAt, updatedAt, expiresAt, policy, approval } = state
    const {
      agent,
      tool,
      user,
      tenant,
      resource,
      inputHash,
      suppliedHash,
      recorded,
      delegates,
      hosted,
      connection,
      observation,
      checkpoint,
    } = state.plan
    const { by, code, reason, repeats, supersededBy } = this.ending(state)
    return {
      actionId,
      status,
      agent,
      chain: delegates && [agent, ...delegates],
      tool,
      hosted,
      runId: state.plan.run?.runId,
      connection,
      scopes: this.scopes(state),
      observed: observation && {
        ...observation,
        shape: JSON.parse(this.vault.open(actionId, observation.shape)) as Shape,
      },
      user,
      tenant,
      resource,
      inputHash,
      suppliedHash,
      recorded: recorded as Action['recorded'],
      checkpoint: checkpoint && {
        digest: checkpoint.digest,
        bytes: checkpoint.bytes,
        storedBytes: checkpoint.storedBytes,
        entries: checkpoint.entries,
      },
      createdAt,
      updatedAt,
      expiresAt,
      policy,
      approvalId: approval?.approvalId,
      approval: approval && this.approval(state, approval),
      edits: this.edits(state),
      standing: state.standing,
      callback: state.plan.wakes && [this.delivery(state, state.deliveries[0]!)].flat()[0],
      repeats,
      supersededBy,
      by,
      code,
      reason,
      reference: this.vault.open(actionId, state.reference),
    }
  }

  /** For the action's own agent, when the ledger gave a capability or has said that there is none to give. */
  prepared({ action, capability }: LedgerReply): Prepared {
    if (capability === undefined) return this.notReady(action)
    const { actionId, capabilityExpiresAt } = action
    const shown = Object.assign(this.action(action), { context: this.context(action) })
    return { status: 'ready', actionId, capability, capabilityExpiresAt: capabilityExpiresAt!, action: shown }
  }

  notReady(action: ActionState): Exclude<Prepared, { status: 'ready' }> {
    const { status, actionId } = action
    if (status === 'pending_approval') return pendingOf(action)
    const reference = this.vault.open(actionId, action.reference)
    // A hosted action that may run is already in the gate's hands.
    const closed = isOpenStatus(status) ? 'executing' : (status as ClosedStatus)
    return {
      status: closed,
      actionId,
      ...this.ending(action),
      reference,
      context: this.context(action),
      hosted: action.plan.hosted,
    }
  }

  context({ actionId, plan }: Usable): Json | undefined {
    return plan.context === undefined ? undefined : (JSON.parse(this.vault.open(actionId, plan.context)) as Json)
  }

  /** The request as rules see it. */
  subject(action: Usable, input: Json): Subject {
    const { agent, tool, user, tenant, resource, delegates, connection } = action.plan
    return { agent, tool, user, tenant, resource, delegates, connection, scopes: this.scopes(action), input }
  }

  edits({ actionId, edits }: Usable): Edit[] | undefined {
    return edits?.map(({ by, at, previousHash, inputHash, changed }) => {
      return { by, at, previousHash, inputHash, changed: JSON.parse(this.vault.open(actionId, changed)) as string[] }
    })
  }

  private scopes({ actionId, plan }: Usable): string[] | undefined {
    return this.vault.open(actionId, plan.scopes)?.split(' ')
  }

  private ending({ actionId, ending }: ActionState): Ending {
    if (!ending) return {}
    const { by, code, repeats, supersededBy } = ending
    return {
      by,
      code,
      reason: ending.reason ?? this.vault.open(repeats ?? actionId, ending.sealedReason),
      repeats,
      supersededBy,
    }
  }

  private approval(state: ActionState, { approvers, quorum, votes, escalatesAt, standing }: ApprovalState): Approval {
    return {
      approvers,
      quorum,
      votes: votes.map(({ decision, approver, via, relay, reason, standing, at }) => {
        return { decision, approver, via, relay, standing, reason: this.vault.open(state.actionId, reason), at }
      }),
      escalatesAt: state.status === 'pending_approval' ? escalatesAt : undefined,
      standing: standing && { maxMs: standing.maxMs, maxUses: standing.maxUses, upTo: standing.upTo },
      deliveries: state.deliveries
        .filter(({ kind }) => kind !== 'wake-up')
        .flatMap((delivery) => this.delivery(state, delivery)),
    }
  }

  private delivery(state: ActionState, delivery: ActionState['deliveries'][number]): Delivery | [] {
    const { via, person, address, kind, status, failures, code, sentAt } = delivery
    const dueAt = deliveryDueAt(state, delivery)
    // One that was overtaken before its time came was never more than a plan.
    return status === 'pending' && dueAt === undefined
      ? []
      : { via, to: person ?? address, kind, status, failures, code, sentAt, dueAt }
  }
}
