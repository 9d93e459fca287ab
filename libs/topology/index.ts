export * from './accounts.js'
export * from './server-config.js'
export * from './streams.js'
export * from './tokens.js'
