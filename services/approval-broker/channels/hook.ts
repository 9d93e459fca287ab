import { z } from 'zod'
import { failureOf } from '#rules'
import { label, validate, voteFields } from '#schemas'
import { framesOf } from '#transport'
import type { Channel, ChannelContext } from './channel.js'

const inlineVote = z.strictObject({ ...voteFields, approver: label })

/** `onApprovalRequest`: the operator's own code as a channel, which may settle the approval on the spot. */
export function createHook(context: ChannelContext): Channel {
  return {
    async deliver({ action, approvalId, kind, key, reviewUrl }) {
      let answer: unknown
      try {
        answer = await context.config.settings.onApprovalRequest!({ ...action, approvalId, kind, reviewUrl })
      } catch (cause) {
        context.log.warn({ frames: framesOf(cause) }, `onApprovalRequest ${failureOf(cause)}`)
        return { outcome: 'failed', code: 'hook_failed' }
      }
      // A hook that returns whatever its last call gave, such as a Response, has only told someone.
      if (typeof answer !== 'object' || answer === null || !('decision' in answer)) return { outcome: 'sent' }
      const { approver: name, ...vote } = validate(inlineVote, answer, 'The vote of onApprovalRequest is invalid')
      await context.cast({ ...vote, actionId: action.actionId, approvalId, identity: { name }, callId: key })
      return { outcome: 'sent' }
    },
  }
}
