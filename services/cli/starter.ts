/** What `holdpoint init` writes. */
export const STARTER_CONFIG = `import { allow, ask, defineConfig, deny } from 'holdpoint'
import { z } from 'zod'

export default defineConfig({
  agents: { 'support-bot': {} },
  approvers: {
    dana: { email: 'dana@example.com', groups: ['finance'] },
  },
  tools: {
    'refund.issue': {
      input: z.object({ orderId: z.string(), amount: z.number().positive() }),
      summary: ({ orderId, amount }) => \`Refund $\${amount} for order \${orderId}\`,
    },
  },
  policy: {
    // The first match wins. What no rule matches is denied.
    rules: [
      allow('orders.*'),
      allow('refund.issue', { when: ({ input }) => input.amount <= 50 }),
      ask('refund.issue', { when: ({ input }) => input.amount <= 500, approvers: ['finance'], reason: 'Over $50' }),
      deny('refund.issue', { reason: 'Over $500' }),
    ],
    // \`holdpoint policy test\` runs these.
    tests: [
      { tool: 'refund.issue', input: { orderId: 'A-1', amount: 50 }, expect: 'allow' },
      { tool: 'refund.issue', input: { orderId: 'A-1', amount: 200 }, expect: 'ask' },
      { tool: 'refund.issue', input: { orderId: 'A-1', amount: 900 }, expect: 'deny' },
      { tool: 'refund.issue', input: { orderId: 'A-1', amount: -5 }, expect: 'invalid' },
    ],
  },
})
`
