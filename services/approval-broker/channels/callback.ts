import type { WakeUp } from '#protocol'
import { postWebhook } from '#service'
import type { Channel, ChannelContext } from './channel.js'

/** Wakes an agent with a Standard Webhooks message. It holds no input or context: the agent gets those from the gate. */
export function createCallback({ config }: ChannelContext): Channel {
  return {
    async deliver({ action, life, signal }) {
      const { actionId, agent, tool, user, tenant, resource, hosted, by, code, updatedAt } = action
      // A tool's own error may quote its input, or what it called.
      const reason = code === 'tool_failed' ? undefined : action.reason
      const callback = config.agent(agent)?.callback
      if (!callback) return { outcome: 'failed', code: 'channel_not_configured', isFinal: true }
      const status = action.status === 'capability_issued' ? 'approved' : action.status
      const data = { actionId, status, tool, user, tenant, resource, hosted, by, code, reason }
      const body = JSON.stringify({ type: `action.${status}`, timestamp: updatedAt, data } satisfies WakeUp)
      const failure = await postWebhook(callback, `${actionId}_${status}${life}`, body, signal)
      if (!failure) return { outcome: 'sent' }
      return { outcome: 'failed', code: failure, isFinal: failure === 'http_410' || undefined }
    },
  }
}
