import { Injectable } from '@nestjs/common'
import { Vault } from '#keys'
import type { ActionState, ApprovalState } from '#lifecycle'
import type { Action, Approval, ClosedStatus, Ending, Json, Prepared } from '#protocol'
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
    const { agent, tool, user, tenant, resource, inputHash, suppliedHash, recorded } = state.plan
    const { by, code, reason } = this.ending(state)
    return {
      actionId,
      status,
      agent,
      tool,
      user,
      tenant,
      resource,
      inputHash,
      suppliedHash,
      recorded: recorded as Action['recorded'],
      createdAt,
      updatedAt,
      expiresAt,
      policy,
      approvalId: approval?.approvalId,
      approval: approval && this.approval(actionId, approval),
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
    const { status, actionId, expiresAt } = action
    if (status === 'pending_approval') {
      return { status, actionId, approvalId: action.approval!.approvalId, expiresAt, reason: action.policy.reason }
    }
    const reference = this.vault.open(actionId, action.reference)
    return {
      status: status as ClosedStatus,
      actionId,
      ...this.ending(action),
      reference,
      context: this.context(action),
    }
  }

  context({ actionId, plan }: ActionState): Json | undefined {
    return plan.context === undefined ? undefined : (JSON.parse(this.vault.open(actionId, plan.context)) as Json)
  }

  private ending({ actionId, ending }: ActionState): Ending {
    return {
      by: ending?.by,
      code: ending?.code,
      reason: ending?.reason ?? this.vault.open(actionId, ending?.sealedReason),
    }
  }

  private approval(actionId: string, { approvers, quorum, votes, delivery }: ApprovalState): Approval {
    const status = delivery?.dueAt === undefined ? 'delivered' : delivery.failures > 0 ? 'failed' : 'pending'
    return {
      approvers,
      quorum,
      votes: votes.map(({ decision, approver, via, relay, reason, at }) => {
        return { decision, approver, via, relay, reason: this.vault.open(actionId, reason), at }
      }),
      delivery: delivery && { status, failures: delivery.failures, code: delivery.code },
    }
  }
}
