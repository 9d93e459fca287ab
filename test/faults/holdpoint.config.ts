import { appendFileSync } from 'node:fs'
import { allow, ask, defineConfig, deny } from 'holdpoint'

export default defineConfig({
  agents: { ada: { stream: 'east' }, bob: { stream: 'west' } },
  approvers: { dana: {}, omar: {} },
  tools: {
    hosted: {
      timeoutMs: 5000,
      execute({ actionId, resource, input }) {
        appendFileSync('effects.jsonl', `${JSON.stringify({ actionId, key: resource, input })}\n`)
        return input
      },
    },
  },
  policy: {
    rules: [
      allow('*', { when: ({ input }) => input.effect === 'allow' }),
      ask('*', { when: ({ input }) => input.effect === 'ask' }),
      deny('*'),
    ],
  },
  onApprovalRequest() {},
  executionTtlMs: 20_000,
})
