import { allow, ask, defineConfig, deny } from 'holdpoint'
import { z } from 'zod'

/** The longest that can be configured. */
const TEN_YEARS_MS = 10 * 366 * 24 * 3_600_000

export default defineConfig({
  agents: { bot: {}, deployer: { stream: 'releases' } },
  approvers: { dana: { groups: ['finance'] }, omar: { groups: ['finance'] } },
  connections: {
    crm: { type: 'refresh', issuer: 'https://never-called.invalid/', clientId: 'test', clientSecret: 'test only' },
  },
  tools: {
    'refund.issue': { input: z.object({ orderId: z.string(), amount: z.number() }), record: ['amount'] },
    'report.build': { execute: ({ input }) => ({ built: input }) },
  },
  policy: {
    rules: [
      allow('report.build'),
      allow('email.send', { maxCalls: 2 }),
      allow('refund.issue', { when: ({ input }) => input.amount <= 50 }),
      ask('refund.issue', { when: ({ input }) => input.amount <= 500, approvers: ['finance'] }),
      ask('release.deploy', { approvers: ['finance'], quorum: 2 }),
      ask('cache.flush', { standing: { maxMs: TEN_YEARS_MS, maxUses: 5 } }),
      deny('refund.issue', { reason: 'Over $500' }),
    ],
  },
  actionTtlMs: TEN_YEARS_MS,
  capabilityTtlMs: TEN_YEARS_MS,
  executionTtlMs: TEN_YEARS_MS,
  denialCooldownMs: TEN_YEARS_MS,
})
