import type { Config } from '#config'
import type { Diagnosis } from '../channel.js'
import { causeOf, clientFor, isOutage, type SlackSettings } from './api.js'
import { Workspace } from './workspace.js'

const SCOPES = [
  'chat:write',
  'channels:read',
  'groups:read',
  'channels:history',
  'groups:history',
  'im:history',
  'im:write',
  'users:read',
  'users:read.email',
]

export async function diagnose(config: Config): Promise<Diagnosis[]> {
  const settings = config.settings.channels.slack!
  const workspace = new Workspace(clientFor(settings))

  async function attempt(check: string, advice: string, probe: () => Promise<string>): Promise<Diagnosis> {
    try {
      return { check, ok: true, detail: await probe() }
    } catch (error) {
      const cause = causeOf(error)
      if (!cause) throw error
      const isSlacks = isOutage(cause) || cause === 'rate_limited'
      return { check, ok: false, detail: `${cause}: ${isSlacks ? `no usable answer from ${settings.apiUrl}` : advice}` }
    }
  }

  const token = await attempt('bot token', 'copy the Bot User OAuth Token from OAuth & Permissions', async () => {
    const { user, team } = await workspace.self()
    return `signed in as ${user} in ${team}`
  })
  const clicks = settings.appToken
    ? await attempt('app token', 'make an app-level token with the scope connections:write', async () => {
        await clientFor(settings, settings.appToken).apps.connections.open()
        return 'Socket Mode can connect'
      })
    : { check: 'signing secret', ok: true, detail: httpDetail(settings) }
  if (!token.ok) return [token, clicks]

  const granted = (await workspace.self()).response_metadata?.scopes ?? []
  const missing = SCOPES.filter((scope) => !granted.includes(scope)).join(', ')
  const detail = missing ? `missing ${missing}: add them, and reinstall the app` : 'all granted'
  const found = [token, { check: 'scopes', ok: !missing, detail }, clicks]
  for (const address of channelsIn(config)) {
    const advice = 'check the name, and invite the app to the channel'
    found.push(
      await attempt(`channel ${address}`, advice, async () => `a member of ${await workspace.joined(address)}`),
    )
  }
  return found
}

function httpDetail({ host, port }: SlackSettings): string {
  return `set, but only a click can prove it; the Request URL must lead to http://${host}:${port}/slack/events`
}

function channelsIn({ settings, people }: Config): Set<string> {
  const named = settings.policy.rules
    .flatMap((rule) => (rule.effect === 'ask' ? [...(rule.notify ?? []), ...(rule.escalate?.notify ?? [])] : []))
    .flatMap(({ via, to = [] }) => (via === 'slack' ? to : []))
    .filter((to) => to !== 'requester' && !people.membersOf(to))
  return new Set([settings.channels.slack!.channel ?? [], named].flat())
}
