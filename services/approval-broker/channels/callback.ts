import { Webhook } from 'standardwebhooks'
import { readText, type WakeUp } from '#protocol'
import type { Channel, ChannelContext } from './channel.js'

const TIMEOUT_MS = 15_000
const SHORT_BYTES = 65_536

/** Wakes an agent with a Standard Webhooks message. It holds no input or context: the agent gets those from the gate. */
export function createCallback({ config }: ChannelContext): Channel {
  return {
    async deliver({ action, signal }) {
      const { actionId, agent, tool, user, tenant, resource, hosted, by, code, updatedAt } = action
      // A tool's own error may quote its input, or what it called.
      const reason = code === 'tool_failed' ? undefined : action.reason
      const callback = config.agent(agent)?.callback
      if (!callback) return { outcome: 'failed', code: 'channel_not_configured', isFinal: true }
      const status = action.status === 'capability_issued' ? 'approved' : action.status
      const data = { actionId, status, tool, user, tenant, resource, hosted, by, code, reason }
      const body = JSON.stringify({ type: `action.${status}`, timestamp: updatedAt, data } satisfies WakeUp)
      const [id, now] = [`${actionId}_${status}`, new Date()]
      const headers = {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
        'webhook-signature': new Webhook(callback.secret).sign(id, now, body),
      }
      const timeout = AbortSignal.timeout(TIMEOUT_MS)
      const options = {
        method: 'POST',
        headers,
        body,
        redirect: 'manual',
        signal: AbortSignal.any([signal, timeout]),
      } as const
      const response = await fetch(callback.url, options).catch(() => undefined)
      if (!response) return { outcome: 'failed', code: timeout.aborted ? 'timeout' : 'unreachable' }
      // A short body is read to its end so that the connection can be used again.
      const isShort = Number(response.headers.get('content-length') ?? Infinity) < SHORT_BYTES
      await (isShort ? readText(response.body ?? [], SHORT_BYTES) : response.body?.cancel())?.catch(() => undefined)
      if (response.ok) return { outcome: 'sent' }
      return { outcome: 'failed', code: `http_${response.status}`, isFinal: response.status === 410 || undefined }
    },
  }
}
