import { allow, ask, defineConfig } from 'holdpoint'
import { z } from 'zod'

const input = z.object({ orderId: z.string(), amount: z.number().positive(), note: z.string() })
const when = ({ input }) => input.amount <= 500

/** What a benchmark sets before the gate starts, such as the addresses of its servers. */
const given = (name: string) => (process.env[name] ? JSON.parse(process.env[name]) : undefined)

const streams = Array.from({ length: given('BENCH_STREAMS') ?? 0 }, (_, index) => `on-${index}`)

export default defineConfig({
  agents: {
    bench: {},
    woken: { callback: given('BENCH_CALLBACK') },
    ...Object.fromEntries(streams.map((stream) => [stream, { stream }])),
  },
  approvers: { dana: { groups: ['finance'], email: 'dana@example.com' } },
  channels: given('BENCH_CHANNELS'),
  tools: {
    'refund.small': { input },
    'refund.large': { input },
    'refund.budgeted': { input },
    'refund.hosted': { input, execute: () => 'ok', concurrency: 100 },
    'refund.announced': { input },
  },
  policy: {
    rules: [
      allow('refund.small', { when }),
      ask('refund.large', { when, approvers: ['finance'], reason: 'Over $50', notify: [] }),
      allow('refund.budgeted', {
        when,
        budget: { limit: 1e12, amount: ({ input }) => input.amount, windowMs: 60_000 },
      }),
      allow('refund.hosted', { when }),
      ask('refund.announced', { when, approvers: ['finance'] }),
    ],
  },
})
