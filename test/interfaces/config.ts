import { configSource } from '../support/gate.js'

export const CALLBACK_SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`

export const CONFIG = configSource(`{
  connections: { crm: { type: 'refresh', issuer: 'http://127.0.0.1:1/', clientId: 'a', clientSecret: 'b' } },
  agents: { bot: {}, other: {}, woken: { callback: { url: 'http://127.0.0.1:1/', secret: '${CALLBACK_SECRET}' } }, narrow: { users: ['sam'], stream: 'side' } },
  approvers: { dana: { groups: ['finance'] }, omar: { groups: ['finance'] }, lee: { groups: ['legal'] } },
  denialCooldownMs: 0,
  tools: {
    'refund.issue': {
      input: z.object({ orderId: z.string(), amount: z.number().positive() }),
      summary: ({ orderId, amount }) => \`Refund \${amount} for \${orderId}\`,
    },
    'orders.ship': { input: z.object({ count: z.coerce.number(), speed: z.string().default('slow') }) },
    'orders.note': { record: ['text'] },
    'orders.brief': { executionTtlMs: 1 },
    'orders.count': { execute: () => 3 },
    'wire.send': { reviewCopy: false },
  },
  policy: {
    rules: [
      allow('orders.*'),
      allow('refund.issue', { when: ({ input }) => input.amount <= 50 }),
      ask('refund.issue', { when: ({ input }) => input.amount <= 500, approvers: ['finance'], reason: 'Over $50' }),
      deny('refund.issue', { reason: 'Over $500' }),
      ask('wire.*', { approvers: ['finance'] }),
      ask('seat.add', { standing: { maxMs: 60_000, maxUses: 2 } }),
      ask('contract.sign', { quorum: 2 }),
    ],
  },
}`)

export function order(input, more = {}) {
  return { tool: 'orders.read', input, user: 'sam', ...more }
}

export function nested(depth) {
  return '['.repeat(depth) + ']'.repeat(depth)
}
