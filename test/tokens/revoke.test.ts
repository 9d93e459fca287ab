import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { connect as connectNats } from 'nats'
import { connect } from '#holdpoint'
import { KeyFolder, Tokens } from '#keys'
import { callSubject, eventSubject, readClaims } from '#protocol'
import { eventually, refund } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'

let gate, operator, secondUrl
const idOf = (token) => readClaims(token).tokenId
const call = (method, path, body?, token = operator) => gate.http(method, path, { token, body })
const listed = async () => (await call('GET', '/v1/tokens')).body.items
const statusOf = async (actionId) => (await call('GET', `/v1/actions/${actionId}`)).body.status
const plan = async (token, amount) => (await call('POST', '/v1/actions', refund(amount), token)).body.actionId

async function logIn(token) {
  const { name: user } = readClaims(token)
  const options = { servers: gate.natsUrl, user, pass: token, inboxPrefix: `_INBOX_${user}`, reconnect: false }
  const connection = await connectNats(options)
  gate.clients.push(connection)
  return connection
}

function publishEvent(connection, sender, id) {
  const event = { specversion: '1.0', type: 'action.planned', source: 'test', id, data: refund(200, { resource: id }) }
  return connection.jetstream().publish(eventSubject(sender), JSON.stringify(event))
}

beforeAll(async () => {
  gate = await SeparateGate.start()
  operator = gate.token('operator', 'ops')
  const second = gate.spawn(['serve', 'gateway', '--json', '--port', '0'], {
    NATS_URL: gate.natsUrl,
    DATABASE_URL: gate.postgres.url,
  })
  gate.children.push(second)
  secondUrl = (await gate.ready(second)).url
})
afterAll(() => gate?.dispose())

test('the list has the tokens that were issued or used, without their secrets or those of commands', async () => {
  const issued = JSON.parse((await gate.cli(['token', 'auditor', 'kim', '--tenant', 'acme', '--json'])).stdout)
  const used = gate.token('agent', 'other')
  await logIn(used)
  const local = new Tokens(new KeyFolder(join(gate.data, 'keys')).read('tokens.key')).issueLocal({
    role: 'operator',
    name: 'local:root',
  })
  await eventually(async () => (await listed()).some(({ tokenId }) => tokenId === idOf(used)))

  const { body } = await call('GET', '/v1/tokens', undefined, local)
  const at = expect.stringMatching(/^\d{4}-.*Z$/)
  expect(body.items).toHaveLength(3)
  expect(body.items).toEqual(
    expect.arrayContaining([
      { tokenId: issued.tokenId, role: 'auditor', name: 'kim', tenant: 'acme', issuedAt: at },
      { tokenId: idOf(used), role: 'agent', name: 'other', firstUsedAt: at },
      { tokenId: idOf(operator), role: 'operator', name: 'ops', firstUsedAt: at },
    ]),
  )
  expect(readFileSync(join(gate.data, 'tokens', issued.tokenId), 'utf8')).not.toContain(issued.token.split('.')[1])
  const { stdout } = await gate.cli(['token', 'list'])
  expect(stdout).toMatch(new RegExp(`^${issued.tokenId} +auditor +kim +acme +\\w+ ago$`, 'm'))
})

test('a mistyped id, or a token that may not, revokes nothing', async () => {
  const revoke = (tokenId, token?) => call('POST', '/v1/tokens/revoke', { tokenId }, token)
  expect((await revoke('0123456789ab')).body).toMatchObject({
    code: 'not_found',
    detail: expect.stringContaining('--force'),
  })
  expect((await revoke('*')).body.code).toBe('invalid_request')
  for (const token of [gate.token('auditor', 'kim'), gate.token('agent', 'bot'), gate.token('operator', 'ops', 'acme')])
    expect((await revoke(idOf(operator), token)).body.code).toBe('forbidden')
  expect((await listed()).filter(({ revokedAt }) => revokedAt)).toEqual([])
})

test('a revocation ends all that a token has going, even in a service that slept through it, and lasts', async () => {
  const [stolen, bound, kept, unseen] = [undefined, 'acme', undefined, undefined].map((tenant) =>
    gate.token('agent', 'bot', tenant),
  )
  const [pending, ready, others] = [await plan(stolen, 200), await plan(stolen, 20), await plan(kept, 201)]
  const [thief, tenant, honest] = await Promise.all([stolen, bound, kept].map(logIn))
  await publishEvent(thief, { role: 'agent', name: 'bot' }, 'plain')
  const [plain] = await eventually(async () => {
    const { items } = (await call('GET', '/v1/actions?resource=plain')).body
    return items.length > 0 && items
  })
  const poll = fetch(`${secondUrl}/v1/actions/${others}?waitMs=60000`, {
    headers: { authorization: `Bearer ${stolen}` },
  })

  gate.services.policy.kill('SIGSTOP')
  await publishEvent(tenant, readClaims(bound), 'queued')
  const late = { id: 'late', timeoutMs: 120_000, data: refund(200, { resource: 'late' }) }
  thief.publish(callSubject(readClaims(stolen), 'prepare', 'inbox'), JSON.stringify(late))
  await thief.flush()
  const ops = await gate.connect('operator', 'ops')
  const [byCommand, byCall, forced] = await Promise.all([
    gate.cli(['token', 'revoke', idOf(stolen).toUpperCase(), '--cancel-open', '--json']),
    call('POST', '/v1/tokens/revoke', { tokenId: idOf(bound) }),
    ops.session.call('revokeToken', { tokenId: idOf(unseen), force: true }, 60_000),
  ])
  gate.services.policy.kill('SIGCONT')

  const { token, cancelled, unattributed } = JSON.parse(byCommand.stdout)
  expect(token).toMatchObject({ tokenId: idOf(stolen), name: 'bot', revokedBy: 'ops' })
  expect([cancelled.sort(), unattributed]).toEqual([[pending, ready].sort(), [plain.actionId]])
  expect([byCall.status, forced.token.revokedBy]).toEqual([200, 'ops'])
  expect(await Promise.all([pending, ready, others].map(statusOf))).toEqual([
    'cancelled',
    'cancelled',
    'pending_approval',
  ])
  expect((await poll).status).toBe(401)
  await Promise.all([thief.closed(), tenant.closed()])
  await honest.flush()
  expect(honest.isClosed()).toBe(false)

  await gate.signal(gate.nats, 'SIGKILL')
  await gate.startNats()
  await gate.restartService('gateway')
  for (const token of [stolen, bound, unseen]) {
    expect((await call('GET', '/v1/actions', undefined, token)).body.detail).toBe(
      `The token ${idOf(token)} has been revoked`,
    )
    await expect(connect({ url: gate.natsUrl, token })).rejects.toMatchObject({ code: 'unauthenticated' })
  }
  await eventually(() => plan(kept, 202))
  const [letter] = await eventually(async () => {
    const { items } = (await call('GET', '/v1/dead-letters')).body
    return items.length > 0 && items
  })
  expect(letter).toMatchObject({ code: 'unauthenticated', event: expect.stringContaining('queued') })
  const { items } = (await call('GET', '/v1/actions')).body
  expect(items.map(({ resource }) => resource).filter(Boolean)).toEqual(['plain'])
})

test('a gateway says what to do about a server that has no system account for it', async () => {
  const file = join(gate.folder, 'nats.conf')
  const config = JSON.parse(readFileSync(file, 'utf8'))
  delete config.accounts.$SYS
  delete config.system_account
  const { auth_callout: callout } = config.authorization
  callout.auth_users = callout.auth_users.filter((user) => !user.endsWith('-system'))
  await Promise.all([gate.kill(), gate.signal(gate.nats, 'SIGKILL')])
  writeFileSync(file, JSON.stringify(config))
  await gate.startNats()
  await expect(gate.startService('gateway')).rejects.toThrow(/key_mismatch.*gateway-system.*holdpoint nats config/)
})
