import { allow, ask, defineConfig, deny } from 'holdpoint'
import { z } from 'zod'

const { APP_URL = 'http://127.0.0.1:3000', CALLBACK_SECRET } = process.env

export default defineConfig({
  agents: { 'support-bot': { callback: { url: `${APP_URL}/holdpoint`, secret: CALLBACK_SECRET! } } },
  approvers: { dana: { groups: ['finance'] }, lee: { groups: ['legal'] } },
  tools: {
    'refund.issue': {
      input: z.object({ orderId: z.string().min(1), amount: z.number().positive(), reason: z.string().default('') }),
      summary: ({ orderId, amount }) => `Refund $${amount} on order ${orderId}`,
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
