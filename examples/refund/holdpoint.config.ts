import { allow, ask, defineConfig, deny } from 'holdpoint'
import { z } from 'zod'

export default defineConfig({
  agents: { 'support-bot': {} },
  approvers: { dana: { email: 'dana@example.com', groups: ['finance'] } },
  tools: {
    'refund.issue': {
      input: z.object({ orderId: z.string(), amount: z.number().positive() }),
      summary: ({ orderId, amount }) => `Refund $${amount} for order ${orderId}`,
    },
  },
  policy: {
    rules: [
      allow('refund.issue', { when: ({ input }) => input.amount <= 50 }),
      ask('refund.issue', { when: ({ input }) => input.amount <= 500, approvers: ['finance'], reason: 'Over $50' }),
      deny('refund.issue', { reason: 'Over $500' }),
    ],
  },
})
