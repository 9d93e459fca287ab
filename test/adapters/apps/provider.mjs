import { languageModel } from './script.mjs'

// The AI SDK looks up a model's id here, in place of its gateway.
globalThis.AI_SDK_DEFAULT_PROVIDER = { specificationVersion: 'v3', languageModel: () => languageModel }
