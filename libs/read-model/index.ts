export { Database, isMissingTable } from './database.js'
export { ActionList, type ListQuery } from './action-list.js'
export { trendsOf, type Period } from './trends.js'
export { StreamRows, type Position, type StoredRow } from './stream-rows.js'
