import { configSource, eventually } from '../support/gate.js'

export const FROM = 'Holdpoint <gate@example.com>'

/** A gate whose rules are given as source text. The directory knows each `u-…`, and no way to reach `u-ghost`. */
export function channelConfig(channels, rules) {
  return configSource(`{
  agents: { bot: {} },
  approvers: {
    dana: { email: 'dana@example.com', auth0: 'auth0|dana', groups: ['finance'] },
    omar: { email: 'omar@example.com', auth0: 'auth0|omar', groups: ['finance'] },
    tess: { email: 'tess@example.com', groups: ['support'], tenants: ['acme'] },
    theo: { email: 'theo@example.com', groups: ['support'], tenants: ['globex'] },
    chief: { email: 'chief@example.com' },
  },
  directory: ({ user }) =>
    user === 'u-ghost' ? {} : user.startsWith('u-') ? { email: user + '@example.com', auth0: user === 'u-nobody' ? 'nobody' : user } : null,
  channels: { ${channels} },
  tools: { run: { redact: ['pin'], summary: (input) => input.title ?? 'A run' } },
  policy: { rules: [${rules}] },
  denialCooldownMs: 0,
}`)
}

/** Waits until one of an action's deliveries has all these values, and gives it. */
export function deliveryOf(client, actionId, wanted) {
  const matches = (delivery) => Object.entries(wanted).every(([name, value]) => delivery[name] === value)
  return eventually(async () => {
    const { deliveries } = (await client.getAction(actionId)).approval
    if (!deliveries.some(matches)) throw new Error(`No ${JSON.stringify(wanted)} in ${JSON.stringify(deliveries)}`)
    return deliveries.find(matches)
  })
}
