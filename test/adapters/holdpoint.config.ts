import { allow, ask, defineConfig, deny } from 'holdpoint'
import { z } from 'zod'

export default defineConfig({
  agents: { bot: {} },
  approvers: { dana: {} },
  tools: {
    'refund.issue': {
      input: z.object({ orderId: z.string(), amount: z.number().positive(), note: z.string().optional() }),
    },
  },
  policy: {
    rules: [
      allow('free'),
      allow('refund.issue', { when: ({ input }) => input.amount <= 50 }),
      ask('refund.issue', { when: ({ input }) => input.amount <= 1000 }),
      deny('refund.issue', { reason: 'Too much' }),
    ],
  },
})
