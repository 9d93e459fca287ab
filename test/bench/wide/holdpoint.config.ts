import { allow, ask, defineConfig, deny } from 'holdpoint'
import { z } from 'zod'

const { rules = 'few', approvers = 0, users, channels, issuer } = JSON.parse(process.env.BENCH_SHAPE ?? '{}')

const HOUR_MS = 3_600_000

const input = z.object({
  orderId: z.string(),
  amount: z.number().positive(),
  note: z.string(),
  lines: z.object({ sku: z.string(), count: z.number(), price: z.number() }).array().optional(),
})
const when = ({ input }) => input.amount <= 500
const budget = { limit: 1e12, amount: ({ input }) => input.amount, windowMs: HOUR_MS }

/** These come first, and none of them matches. */
const extra = {
  spread: (index) => ask(`tool-${index}`, { when, approvers: ['finance'] }),
  stacked: (index) => deny('refund.*', { when: ({ input }) => input.amount === 1000 + index }),
  wildcards: (index) => ask(`*.team-${index}.*`, { when, approvers: ['finance'] }),
}[rules]
const others = Array.from({ length: approvers }, (_, index) => [
  `approver-${index}`,
  { email: `approver-${index}@example.com`, groups: ['finance'], tenants: [`tenant-${index % (approvers / 5)}`] },
])

export default defineConfig({
  agents: {
    bench: { users: users && [...Array.from({ length: users }, (_, index) => `user-${index}`), 'customer'] },
    rare: {},
    watched: { observe: true },
  },
  approvers: {
    ...Object.fromEntries(others),
    dana: { groups: ['finance'] },
    lee: { groups: ['legal'] },
  },
  directory: channels && (({ user }) => ({ email: `${user}@example.com`, auth0: user })),
  channels,
  connections: issuer && { crm: { type: 'refresh', issuer, clientId: 'bench', clientSecret: 'unused' } },
  tools: {
    'refund.small': { input },
    'refund.large': { input },
    'refund.budgeted': { input },
    'refund.lost': { executionTtlMs: 1 },
  },
  denialCooldownMs: 0,
  policy: {
    rules: [
      ...(extra ? Array.from({ length: 995 }, (_, index) => extra(index)) : []),
      ask('refund.large', {
        when,
        approvers: ['finance'],
        notify: approvers ? [{ via: 'email', afterMs: HOUR_MS }] : [],
      }),
      allow('refund.budgeted', { when, budget, approvers: ['finance'], notify: [] }),
      allow('refund.*', { when }),
      ask('contract.sign', { approvers: ['legal'], notify: [], standing: { maxMs: 60_000, maxUses: 5 } }),
      ask('payment.send', { approvers: ['requester'] }),
    ],
  },
})
