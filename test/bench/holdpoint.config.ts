import { allow, ask, defineConfig } from 'holdpoint'
import { z } from 'zod'

const input = z.object({ orderId: z.string(), amount: z.number().positive(), note: z.string() })

export default defineConfig({
  agents: { bench: {} },
  approvers: { dana: { groups: ['finance'] } },
  tools: { 'refund.small': { input }, 'refund.large': { input } },
  policy: {
    rules: [
      allow('refund.small', { when: ({ input }) => input.amount <= 500 }),
      ask('refund.large', { when: ({ input }) => input.amount <= 500, approvers: ['finance'], reason: 'Over $50' }),
    ],
  },
})
