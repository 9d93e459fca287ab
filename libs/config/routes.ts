import type { Route } from '#lifecycle'
import type { AskingOptions, ChannelName, Contact, Notify } from '#rules'
import { isSlackAddress } from './channels/slack.js'
import { emailAddress } from './fields.js'
import type { People } from './people.js'
import type { Settings } from './schema.js'

/** The channel that stands for `onApprovalRequest`. */
export const HOOK_CHANNEL = 'onApprovalRequest'

const reaches: Record<ChannelName, (contact: Contact) => unknown> = {
  slack: ({ slack, email }) => slack ?? email,
  email: ({ email }) => email,
  ciba: ({ auth0 }) => auth0,
}

export function isAddress(via: ChannelName, to: string): boolean {
  return via === 'slack' ? isSlackAddress(to) : via === 'email' && emailAddress.safeParse(to).success
}

/** Works out whom an ask tells, and how: one route for each recipient on each channel. */
export function routesFor(
  settings: Settings,
  people: People,
  rule: AskingOptions,
  { user, tenant }: { user: string; tenant?: string },
): Route[] {
  if (!settings.onApprovalRequest && Object.keys(settings.channels).length === 0) return []
  const configured = (Object.keys(reaches) as ChannelName[])
    .filter((via) => settings.channels[via])
    .map((via) => ({ via }))
  const requester = people.named(user)
  const mayDecideOwn = rule.approvers?.includes('requester') || rule.escalate?.approvers.includes('requester')
  const routes = new Map<string, Route>()

  function recipientsOf(via: ChannelName, to: string): Pick<Route, 'person' | 'address'>[] {
    // Someone who is not listed is looked up in the directory when the time comes.
    if (to === 'requester' && !requester) return [{ person: user }]
    const members = to === 'requester' ? [requester!] : to === '*' ? people.everyone : people.membersOf(to)
    if (!members) return isAddress(via, to) ? [{ address: to }] : []
    return people
      .within(members, tenant)
      .filter(reaches[via])
      .filter((person) => person !== requester || mayDecideOwn || to === 'requester')
      .map(({ name }) => ({ person: name }))
  }

  function add(notify: Notify[], approvers: string[], timing?: Pick<Route, 'afterMs' | 'escalation'>): void {
    for (const { via, to, afterMs } of notify) {
      // A request that is for its own user's eyes does not go to the shared channel.
      const shared = via === 'slack' && !timing && settings.channels.slack?.channel
      const usual = shared ? approvers.map((name) => (name === 'requester' ? name : undefined)) : approvers
      for (const target of to === undefined ? usual : [to].flat()) {
        for (const recipient of target === undefined ? [{ address: shared as string }] : recipientsOf(via, target)) {
          const route = { via, afterMs, ...recipient, ...timing }
          routes.set(JSON.stringify(route), route)
        }
      }
    }
  }

  add(rule.notify ?? configured, rule.approvers ?? ['*'])
  const { escalate } = rule
  const escalation = escalate && { afterMs: escalate.afterMs, escalation: true as const }
  if (escalate) add(escalate.notify ?? configured, escalate.approvers, escalation)
  const hook = settings.onApprovalRequest
    ? [{ via: HOOK_CHANNEL }, ...(escalation ? [{ via: HOOK_CHANNEL, ...escalation }] : [])]
    : []
  return [...routes.values(), ...hook]
}
