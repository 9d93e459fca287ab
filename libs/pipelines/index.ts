export { parsePipeline, readPipeline } from './parse.js'
export { checkVariables, durationMs, pipelineJsonSchema, pipelineSchema, type Pipeline } from './schema.js'
export { substitute } from './substitute.js'
