import { InMemoryStore } from '@mastra/core/storage'
import { refill } from './shared.mjs'

export * from './shared.mjs'
export { languageModel as model } from './script.mjs'

export const storage = new InMemoryStore()
const { workflows } = (await storage.getStore('workflows')).db

export const disk = { read: () => [...workflows], write: (entries = []) => refill(workflows, entries) }
