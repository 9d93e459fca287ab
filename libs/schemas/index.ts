export { answerSchemas, problemSchema } from './answers.js'
export { compiled, issuesOf, validate } from './validate.js'
export { parseJson } from './parse-json.js'
export { callSchema, eventSchema, idOf, label, requestSchemas, scopes, text, voteFields } from './requests.js'
