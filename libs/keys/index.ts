export { KeyFolder, serviceNames, type ServiceName } from './key-folder.js'
export { LedgerKey } from './ledger-key.js'
export { Tokens } from './tokens.js'
export { Vault } from './vault.js'
