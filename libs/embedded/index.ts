export { lockFolder, type FolderLock } from './lock.js'
export { findNatsServer } from './nats/find.js'
export { startNatsServer } from './nats/server.js'
export { startPostgres } from './postgres/server.js'
