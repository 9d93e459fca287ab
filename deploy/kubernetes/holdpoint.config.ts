import { defineConfig } from 'holdpoint'

// Replace this with your own. It goes into a ConfigMap, so it should read its secrets from the environment.
export default defineConfig({
  production: true,
  publicUrl: 'https://gate.example.com',
  agents: { 'support-bot': {} },
  policy: { rules: [] },
})
