export { changedPaths, fieldsOf, type Field } from './fields.js'
export { maskedReview, type Review } from './mask.js'
export { reveal } from './reveal.js'
