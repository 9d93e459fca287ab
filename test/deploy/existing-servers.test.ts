import { chmodSync, chownSync, copyFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals'
import { connect } from '#holdpoint'
import { KeyFolder } from '#keys'
import { Bus } from '#nats'
import { natsConfig, natsConfigPart } from '#topology'
import { failure, json, printed, save } from '../cli/helpers.js'
import { eventually, refundConfig } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { sql } from '../support/separate.js'
import { operatorMode } from './operator.js'
import { certify, roundTrip, Site } from './servers.js'

let postgres, site, keys
beforeAll(async () => void (postgres = await startRealPostgres()))
afterAll(() => postgres?.stop())
beforeEach(() => {
  site = new Site()
  site.configure(refundConfig(`production: true, publicUrl: 'https://gate.example.com'`))
  ;(keys = new KeyFolder(join(site.data, 'keys'))).create()
})
afterEach(() => site.dispose())

const theirs = () => {
  const { accounts, authorization, system_account, ...rest } = JSON.parse(
    natsConfig(keys, { storeDir: site.folder, listen: '127.0.0.1:-1' }),
  )
  return rest
}

async function newDatabase(name) {
  await sql(postgres.url, `CREATE DATABASE ${name}`)
  return postgres.url.replace(/postgres$/, name)
}

async function enter(role, name, nats?) {
  const client = await connect({ url: site.env.NATS_URL, token: site.token(role, name), nats, timeoutMs: 30_000 })
  site.clients.push(client)
  return client
}

async function encryptPostgres({ certFile, keyFile }) {
  const [{ data_directory: folder }] = await sql(postgres.url, 'SHOW data_directory')
  const { uid, gid } = statSync(folder)
  for (const [from, to] of [
    [certFile, join(folder, 'server.crt')],
    [keyFile, join(folder, 'server.key')],
  ]) {
    copyFileSync(from, to)
    chownSync(to, uid, gid)
    chmodSync(to, 0o600)
  }
  await sql(postgres.url, 'ALTER SYSTEM SET ssl = on')
  await sql(postgres.url, 'SELECT pg_reload_conf()')
  await eventually(async () => (await sql(postgres.url, 'SHOW ssl'))[0].ssl === 'on')
}

test('a server with other tenants, mutual TLS and PostgreSQL over TLS', async () => {
  const files = certify(site.folder, 'ours')
  const stranger = certify(site.folder, 'stranger', '127.0.0.2')
  save(site, 'holdpoint-accounts.conf', await printed(site, ['nats', 'config', '--part', 'accounts']))
  const [system, callout] = [natsConfigPart(keys, 'system'), natsConfigPart(keys, 'callout')]
  const authorization = JSON.parse(callout)
  authorization.auth_callout.auth_users.push('shop')
  const tls = { cert_file: files.certFile, key_file: files.keyFile, ca_file: files.caFile, verify: true }
  const settings = { ...theirs(), tls, authorization, system_account: 'SYS' }
  const { address } = await site.startNats(`${JSON.stringify(settings, null, 2).slice(1, -1)}
accounts {
  SYS: ${system}
  SHOP: { users: [{ user: shop, password: secret }] }
  include holdpoint-accounts.conf
}`)
  await encryptPostgres(files)
  const database = (ca) => `${postgres.url}?sslmode=verify-full&sslrootcert=${ca}`
  site.env = {
    NATS_URL: `tls://${address}`,
    DATABASE_URL: database(files.caFile),
    HOLDPOINT_NATS_CA: files.caFile,
    HOLDPOINT_NATS_CERT: files.certFile,
    HOLDPOINT_NATS_KEY: files.keyFile,
  }
  await failure(site, ['migrate'], 'database_failed', { env: { DATABASE_URL: database(stranger.caFile) } })
  expect((await json(site, ['migrate'])).applied).toBeGreaterThan(0)
  await site.start()

  const [bot, dana] = await Promise.all([enter('agent', 'bot', files), enter('approver', 'dana', files)])
  expect(await roundTrip(bot, dana)).toHaveLength(1)
  const remote = { HOLDPOINT_URL: site.env.NATS_URL, HOLDPOINT_TOKEN: site.token('auditor', 'ann') }
  expect(await printed(site, ['list'], { env: remote })).toContain('succeeded')
  expect(await printed(site, ['doctor'])).toMatch(/over TLS[^]*migrations +up to date/)
  const shop = { url: site.env.NATS_URL, user: 'shop', password: 'secret', timeoutMs: 30_000, files }
  await (await Bus.connect(shop)).close()

  for (const [nats, message] of [
    [{ caFile: files.caFile }, /Cannot reach/],
    [{ ...files, caFile: stranger.caFile }, /HOLDPOINT_NATS_CA/],
    [{ ...files, caFile: 'nowhere.pem' }, /nowhere\.pem as the CA/],
    [{ ...files, keyFile: stranger.keyFile }, /is not the key of/],
    [{ ...files, keyFile: undefined }, /needs both/],
    [{ ...files, credsFile: files.caFile }, /as the credentials/],
  ])
    await expect(enter('agent', 'bot', nats)).rejects.toThrow(message)
})

test('tls:// sends no token to a server without TLS, or with the certificate of another address', async () => {
  const { caFile, certFile, keyFile } = certify(site.folder, 'elsewhere', '127.0.0.2')
  // Both would let anyone in.
  const listen = '127.0.0.1:-1'
  site.env.NATS_URL = `tls://${(await site.startNats({ listen })).address}`
  await expect(enter('agent', 'bot')).rejects.toThrow('it does not offer TLS')
  site.env.NATS_URL = `tls://${(await site.startNats({ listen, tls: { cert_file: certFile, key_file: keyFile } })).address}`
  await expect(enter('agent', 'bot', { caFile })).rejects.toThrow(/127\.0\.0\.1 is not in the cert's list/)
})

test('a server in operator mode, with credentials files', async () => {
  const { address } = await site.startNats({ ...theirs(), ...operatorMode(keys, site.folder) })
  site.env = {
    NATS_URL: `nats://${address}`,
    DATABASE_URL: await newDatabase('operator'),
    HOLDPOINT_NATS_CREDS: join(site.folder, '{user}.creds'),
  }
  await site.start()
  const nats = { credsFile: join(site.folder, 'agents.creds') }
  const [bot, dana] = await Promise.all([enter('agent', 'bot', nats), enter('approver', 'dana', nats)])
  expect(await roundTrip(bot, dana)).toHaveLength(1)

  const login = { url: site.env.NATS_URL, user: 'bot', timeoutMs: 30_000, files: nats }
  await expect(Bus.connect({ ...login, password: 'no token' })).rejects.toMatchObject({ code: 'unauthenticated' })
})
