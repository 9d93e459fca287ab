export * from './shared.mjs'
export { languageModel as model } from './script.mjs'
