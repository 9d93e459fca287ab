import { deriveKey, serviceNames, type KeyFolder, type ServiceName } from '#keys'
import { LoginIssuer, type Admission, type Permissions } from '#nats'
import {
  answerSubject,
  callSubject,
  eventSubject,
  homeOf,
  operationNames,
  roles,
  type Sender,
  type TokenClaims,
} from '#protocol'
import { BACKUP_USER, backupUser, lossBucket } from './backups.js'
import {
  ALL_LOGS,
  assignmentBucket,
  checkpointSubject,
  claimBucket,
  deadLetterStream,
  grantBucket,
  leaseBucket,
  outputStream,
  signInBucket,
  signOutBucket,
} from './streams.js'
import { revocationStream, tokenBucket } from './tokens.js'

const GATE = 'HOLDPOINT'
/** The account of every token's holder. */
export const CLIENTS = 'HOLDPOINT_CLIENTS'
const LOGINS = 'HOLDPOINT_LOGINS'
/** The name that a server gives its system account anyway, and under which a cluster stores its metadata. */
const SYSTEM = '$SYS'

/** The gateway's second NATS user, which answers logins. */
export const LOGIN_USER = 'holdpoint-logins'

/** A service's user in the server's system account. Its password follows from the service's own NATS key. */
export function systemLogin(keys: KeyFolder, service: ServiceName): { user: string; password: string } {
  const password = deriveKey(keys.read(`nats-${service}.key`), 'nats system')
    .export()
    .toString('hex')
  return { user: `${service}-system`, password }
}

/** Any service may read the servers' settings. Only the gateway may list connections, and close one. */
function systemUserOf(keys: KeyFolder, service: ServiceName): { user: string; permissions: Permissions } {
  const login = systemLogin(keys, service)
  const requests = ['PING.JSZ', 'PING.VARZ', ...(service === 'gateway' ? ['PING.CONNZ', '*.KICK'] : [])]
  const publish = requests.map((request) => `$SYS.REQ.SERVER.${request}`)
  return { ...login, permissions: { publish, subscribe: [`_INBOX_${login.user}.>`] } }
}

const publicCalls = roles.map((role) => `holdpoint.${role}.*.calls.>`)
const publicAnswers = roles.map((role) => `holdpoint.${role}.*.answers.>`)

/** What a token's holder may do on NATS: speak and listen under their own name, and nothing else. */
export function admissionFor(claims: TokenClaims): Admission {
  const { role, name, tenant } = claims
  const isAgent = role === 'agent'
  // The plain subjects carry no tenant, so a token that is bound to one must always show its badge.
  const senders: Sender[] = isAgent && tenant === undefined ? [claims, { role, name }] : [claims]
  const least = senders.at(-1)!
  return {
    account: CLIENTS,
    name: `${role} ${name} ${claims.tokenId}`,
    publish: [
      ...senders.flatMap((sender) => operationNames.map((operation) => callSubject(sender, operation, '*'))),
      ...(isAgent ? [eventSubject(least)] : []),
    ],
    subscribe: [answerSubject(least, '>'), ...(isAgent ? [`_INBOX_${name}.>`] : [])],
  }
}

/** Given the name under which the server knows an admitted connection. */
export function tokenIdOfUser(user: string): string {
  return user.slice(user.lastIndexOf(' ') + 1)
}

/** No service may delete or change a stream, and only the ledger may write to a log. */
function permissionsOf(service: ServiceName): Permissions {
  const home = homeOf({ role: 'service', name: service })
  const api = (...verbs: string[]): string[] => verbs.map((verb) => `$JS.API.${verb}`)
  const own: Record<ServiceName, string[]> = {
    gateway: [
      ...publicCalls,
      ...revocationStream.subjects,
      ...[signInBucket, signOutBucket, tokenBucket].map(({ name }) => `$KV.${name}.>`),
    ],
    policy: [
      'holdpoint.copies.*',
      checkpointSubject('*', '*', 'owner'),
      ...deadLetterStream.subjects,
      `$KV.${assignmentBucket.name}.>`,
      '$JS.ACK.>',
    ],
    'approval-broker': ['holdpoint.votes.*', `$KV.${claimBucket.name}.>`, '$JS.ACK.>'],
    'capability-executor': [
      'holdpoint.results.*',
      ...outputStream.subjects,
      checkpointSubject('*', '*', '*'),
      `$KV.${grantBucket.name}.>`,
      `$KV.${assignmentBucket.name}.>`,
      `$KV.${claimBucket.name}.>`,
    ],
    'action-ledger': [
      ALL_LOGS,
      checkpointSubject('*', '*', 'owner'),
      `$KV.${leaseBucket.name}.>`,
      `$KV.${lossBucket.name}.>`,
      ...api('STREAM.PURGE.*', 'STREAM.MSG.DELETE.*', 'CONSUMER.DELETE.>'),
    ],
  }
  return {
    publish: [
      `${home}.calls.>`,
      'holdpoint.*.*.answers.>',
      ...api('INFO', 'STREAM.CREATE.*', 'STREAM.INFO.*', 'STREAM.NAMES', 'STREAM.MSG.GET.*', 'DIRECT.GET.>'),
      ...api('CONSUMER.CREATE.>', 'CONSUMER.DURABLE.CREATE.>', 'CONSUMER.INFO.*.*', 'CONSUMER.LEADER.STEPDOWN.*.*'),
      ...own[service],
    ],
    subscribe: [
      `${home}.answers.>`,
      `_INBOX_${service}.>`,
      'holdpoint.deliver.>',
      ...(service === 'gateway' ? publicAnswers : []),
    ],
  }
}

/** The accounts and logins of a nats-server's configuration. They hold secrets. */
export function accountsConfig(keys: KeyFolder): { accounts: object; system_account: string; authorization: object } {
  // Services, not streams: across a service import a client's reply subject stays in the client's own account.
  const inbound = [...publicCalls, 'holdpoint.agent.*.events.>']
  const users = serviceNames.map((user) => ({
    user,
    password: keys.read(`nats-${user}.key`),
    permissions: permissionsOf(user),
  }))
  const systemUsers = serviceNames.map((service) => systemUserOf(keys, service))
  return {
    accounts: {
      [GATE]: {
        jetstream: 'enabled',
        users: [...users, backupUser(keys)],
        exports: [
          ...inbound.map((service) => ({ service, accounts: [CLIENTS], response_threshold: '10s' })),
          ...publicAnswers.map((stream) => ({ stream, accounts: [CLIENTS] })),
        ],
      },
      [CLIENTS]: {
        imports: [
          ...inbound.map((subject) => ({ service: { account: GATE, subject } })),
          ...publicAnswers.map((subject) => ({ stream: { account: GATE, subject } })),
        ],
      },
      [LOGINS]: { users: [{ user: LOGIN_USER, password: keys.read('nats-login.key') }] },
      [SYSTEM]: { users: systemUsers },
    },
    system_account: SYSTEM,
    authorization: {
      timeout: 3,
      auth_callout: {
        issuer: new LoginIssuer(keys.read('login.pem')).publicKey,
        account: LOGINS,
        auth_users: [LOGIN_USER, BACKUP_USER, ...serviceNames, ...systemUsers.map(({ user }) => user)],
      },
    },
  }
}
