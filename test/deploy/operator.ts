import { createPrivateKey } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createAccount, createOperator, createUser, fromSeed, Prefix } from 'nkeys.js'
import { Codec } from 'nkeys.js/lib/codec.js'
import { natsConfigPart } from '#topology'

const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url')
const unlimited = (...names) => Object.fromEntries(names.map((name) => [name, -1]))

function jwt(signer, subject, nats) {
  const claims = { iss: signer.getPublicKey(), sub: subject, iat: 1, nats: { ...nats, version: 2 } }
  const signed = `${encode({ typ: 'JWT', alg: 'ed25519-nkey' })}.${encode(claims)}`
  return `${signed}.${Buffer.from(signer.sign(Buffer.from(signed))).toString('base64url')}`
}

/**
 * What a platform team sets up for a server in operator mode, as docs/servers.md describes it. It writes
 * `<user>.creds` for each service's user and `agents.creds`, and gives the server's settings.
 */
export function operatorMode(keys, folder) {
  const { HOLDPOINT: own, HOLDPOINT_LOGINS: logins } = JSON.parse(natsConfigPart(keys, 'accounts'))
  const seed = Buffer.from(createPrivateKey(keys.read('login.pem')).export({ format: 'jwk' }).d, 'base64url')
  const clients = fromSeed(Codec.encodeSeed(Prefix.Account, seed))
  const [operator, gate, system] = [createOperator(), createAccount(), createAccount()]

  function addUser(account, { user, permissions = undefined }, more = {}) {
    const key = createUser()
    const rights = permissions && { pub: { allow: permissions.publish }, sub: { allow: permissions.subscribe } }
    const token = jwt(account, key.getPublicKey(), {
      type: 'user',
      ...unlimited('subs', 'data', 'payload'),
      ...rights,
      ...more,
    })
    const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------`
    // As an editor on Windows may leave it.
    const text = `${block('NATS USER JWT', token)}\n\n${block('USER NKEY SEED', Buffer.from(key.getSeed()))}`
    writeFileSync(join(folder, `${user}.creds`), `\ufeff${text.replaceAll('\n', '\r\n')}`)
    return key.getPublicKey()
  }
  for (const user of own.users) addUser(gate, user)
  for (const user of JSON.parse(natsConfigPart(keys, 'system')).users) addUser(system, user)
  addUser(clients, { user: 'agents' }, { pub: { deny: ['>'] }, sub: { deny: ['>'] } })
  const authorization = { auth_users: [addUser(clients, logins.users[0])] }

  const shared = own.exports.map(({ service, stream }) => ({
    subject: service ?? stream,
    type: service ? 'service' : 'stream',
  }))
  const exports = shared.map((entry) => ({ ...entry, token_req: true }))
  const imports = shared.map(({ subject, type }) => {
    const token = jwt(gate, clients.getPublicKey(), { type: 'activation', subject, kind: type })
    return { subject, type, account: gate.getPublicKey(), token }
  })
  const limits = { ...unlimited('subs', 'data', 'payload', 'imports', 'exports', 'conn', 'leaf'), wildcards: true }
  const account = (key, nats) => [
    key.getPublicKey(),
    jwt(operator, key.getPublicKey(), { type: 'account', limits, ...nats }),
  ]
  const storage = unlimited('mem_storage', 'disk_storage', 'streams', 'consumer')
  return {
    operator: jwt(operator, operator.getPublicKey(), { type: 'operator' }),
    system_account: system.getPublicKey(),
    resolver: 'MEMORY',
    resolver_preload: Object.fromEntries([
      account(system, {}),
      account(gate, { exports, limits: { ...limits, ...storage } }),
      account(clients, { imports, authorization }),
    ]),
  }
}
