export { admissionFor, LOGIN_USER, natsConfig } from './accounts.js'
export * from './streams.js'
