import { allow, ask, defineConfig } from 'holdpoint'
import { z } from 'zod'

export default defineConfig({
  agents: { deployer: {} },
  approvers: { dana: { groups: ['release'] } },
  tools: {
    'release.deploy': {
      input: z.object({ target: z.enum(['staging', 'production']), build: z.string() }),
      summary: ({ build, target }) => `Deploy build ${build} to ${target}`,
    },
  },
  policy: {
    rules: [
      allow('release.deploy', { when: ({ input }) => input.target === 'staging' }),
      ask('release.deploy', { approvers: ['release'], reason: 'It goes to production' }),
    ],
  },
})
