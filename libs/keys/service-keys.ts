import type { KeyFile, ServiceName } from './key-folder.js'

const beyondLogin: Record<ServiceName, KeyFile[]> = {
  gateway: ['data.key', 'tokens.key', 'login.pem', 'nats-login.key', 'signing.pub.pem'],
  policy: ['data.key'],
  'approval-broker': ['data.key'],
  'capability-executor': ['data.key'],
  'action-ledger': ['signing.pem', 'signing.pub.pem', 'ledger.key'],
}

/** All the keys that a service reads, beside the manifest. A deployment gives it these and no others. */
export function keysOf(service: ServiceName): KeyFile[] {
  return [`nats-${service}.key`, ...beyondLogin[service]]
}
