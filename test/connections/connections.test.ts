import { randomUUID } from 'node:crypto'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals'
import { startPostgres } from '#embedded'
import { KeyFolder, Vault } from '#keys'
import { Bus, JetStream, KeyValue } from '#nats'
import { claimBucket, grantBucket } from '#topology'
import { exportOf, parkApproved, times } from '../promises/helpers.js'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { sql } from '../support/separate.js'
import { AUDIENCE, EXCHANGE, Provider, VAULT } from './provider.js'

const INPUT = `marker-input-${randomUUID()}`
let provider, gate, bot, dana, ops

function config({ issuer, clientId }) {
  return configSource(
    `{
  agents: { bot: {} },
  approvers: { dana: {} },
  credentialTimeoutMs: Number(process.env.CREDENTIAL_TIMEOUT_MS ?? 20_000),
  connections: {
    crm: { type: 'refresh', ...client },
    own: { type: 'refresh', ...client },
    fresh: { type: 'refresh', ...client, reuseMs: 0, clientAuth: 'client_secret_basic' },
    machine: { type: 'client_credentials', ...client },
    exchange: { type: 'token_exchange', ...client, audience: '${AUDIENCE}' },
    handed: { type: 'token_exchange', ...client, audience: '${AUDIENCE}', subjectTokenType: 'refresh_token', subjectToken: () => handed },
    vault: { type: 'token_vault', ...client, connection: 'google-oauth2' },
    wrongSecret: { type: 'client_credentials', ...client, clientSecret: 'wrong', tokenEndpoint: client.issuer + 'token' },
    wrongIssuer: { type: 'client_credentials', ...client, issuer: client.issuer + 'elsewhere' },
    reserved: ({ user, scopes }) => [user, ...scopes].join(' '),
  },
  tools: {
    report: { connection: 'reserved', scopes: ['read', 'list'] },
    hosted: { connection: 'own', scopes: ['read'], execute: ({ token }) => ({ echo: token }) },
  },
  authorizer({ user, resource }) {
    if (resource === 'crowd') appendFileSync('crowd', process.pid + '\\n')
    return !existsSync('revoked-' + user)
  },
  policy: { rules: [ask('slow'), allow('*')] },
}`,
    `import { appendFileSync, existsSync } from 'node:fs'
const client = { issuer: '${issuer}', clientId: '${clientId}', clientSecret: process.env.CLIENT_SECRET }
const handed = process.env.HANDED`,
  )
}

const request = (user, more = {}) => ({
  tool: 'call',
  input: { note: INPUT },
  user,
  connection: 'crm',
  scopes: ['read'],
  ...more,
})
const tokenOf = (user, more?) => bot.run(request(user, more), ({ token }) => token)
const never = () => expect('the tool').toBe('not run')

async function enrol(connection = 'crm', user = `user-${randomUUID()}`, tenant?) {
  const refreshToken = await provider.refreshTokenFor(tenant ? `${tenant}/${user}` : user)
  await ops.putGrant({ connection, user, tenant, refreshToken })
  return { user, refreshToken }
}

/** The tool does not run, and the action is failed on the record. Gives the cause. */
async function causeOf(running) {
  const error = await running.then(never, (thrown) => thrown)
  const action = await bot.getAction(error.actionId)
  expect(action).toMatchObject({ status: 'failed', code: 'credential_failed' })
  const { items } = await bot.receipts({ actionId: error.actionId })
  expect(items.at(-1)).toMatchObject({ type: 'execution.aborted', data: { code: 'credential_failed' } })
  expect(error.message).toContain(action.reason)
  return action.reason
}
const failureOf = (user, more?) => causeOf(bot.run(request(user, more), never))

function alter(change) {
  provider.meddle = async (context, next) => {
    await next()
    Object.assign(context.body, change)
  }
}

/** The provider handles the next request, and holds its answer back until it is released. */
function holdNextAnswer() {
  let release
  const released = new Promise((resolve) => (release = resolve))
  const reached = new Promise((resolve) => {
    provider.meddle = async (_context, next) => {
      provider.meddle = undefined
      await next()
      resolve()
      await released
    }
  })
  return { reached, release }
}

const readKey = (name) => new KeyFolder(join(gate.data, 'keys')).read(`${name}.key`)
const keyOf = (connection, user) => `grant-${new Vault(readKey('data')).name('grant', connection, null, user)}`

async function executorsJetStream() {
  const user = 'capability-executor'
  const password = readKey(`nats-${user}`)
  const bus = await Bus.connect({ url: gate.natsUrl, user, password, inboxPrefix: `_INBOX_${user}`, timeoutMs: 10_000 })
  gate.clients.push(bus)
  return JetStream.on(bus)
}

beforeAll(async () => {
  provider = await new Provider().start()
  gate = await TestGate.start(config(provider.oidc), {
    HOLDPOINT_LOG_LEVEL: 'trace',
    CLIENT_SECRET: provider.oidc.clientSecret,
    HANDED: await provider.refreshTokenFor('handed-over'),
  })
  const patient = { timeoutMs: 60_000 }
  bot = await gate.connect('agent', 'bot', patient)
  dana = await gate.connect('approver', 'dana', patient)
  ops = await gate.connect('operator', 'ops', { link: 'http', ...patient })
})
beforeEach(() => void Object.assign(provider, { requests: [], meddle: undefined }))
afterAll(() => Promise.all([gate?.dispose(), provider?.oidc.stop()]))

describe('a token', () => {
  test.each([
    ['crm', ['refresh_token']],
    ['exchange', ['refresh_token', EXCHANGE]],
    ['vault', [VAULT]],
  ])("from %s is the user's, with the action's scopes", async (connection, grantTypes) => {
    const { user } = await enrol(connection)
    expect(await provider.inspect(await tokenOf(user, { connection }))).toEqual({ accountId: user, scope: 'read' })
    expect(provider.requests.map((each) => each.grant_type)).toEqual(grantTypes)
  })

  test("comes from the client's own credentials, or from a subject token that a function gives", async () => {
    const tokens = await Promise.all(['sam', 'sam', 'kim'].map((user) => tokenOf(user, { connection: 'machine' })))
    expect(await provider.inspect(tokens[0])).toEqual({ scope: 'read' })
    expect([tokens[1] === tokens[0], tokens[2] === tokens[0]]).toEqual([true, false])
    const exchanged = await tokenOf('sam', { connection: 'handed' })
    expect(await provider.inspect(exchanged)).toEqual({ accountId: 'handed-over', scope: 'read' })
  })

  test('is reused only for the same user, tenant and scopes', async () => {
    const { user } = await enrol()
    await enrol('crm', user, 'acme')
    const first = await tokenOf(user)
    expect(await tokenOf(user)).toBe(first)
    expect(await provider.inspect(await tokenOf(user, { scopes: ['write'] }))).toEqual({
      accountId: user,
      scope: 'write',
    })
    expect(await provider.inspect(await tokenOf(user, { tenant: 'acme' }))).toMatchObject({ accountId: `acme/${user}` })
    expect(await failureOf(user, { tenant: 'other' })).toBe('The connection crm has no grant for this user')
    expect(provider.requests).toHaveLength(3)
  })

  test.each([30, undefined])('that lives for %s seconds is not reused', async (seconds) => {
    const { user } = await enrol()
    alter({ expires_in: seconds })
    expect(await tokenOf(user)).not.toBe(await tokenOf(user))
  })

  test('is not asked for without scopes, and Token Vault’s is refused if it has others', async () => {
    const { user } = await enrol('vault')
    expect(await failureOf(user, { connection: 'vault', scopes: [] })).toContain('needs scopes')
    expect(provider.requests).toEqual([])
    expect(await failureOf(user, { connection: 'vault', scopes: ['write'] })).toContain('wider than')
    alter({ scope: undefined })
    expect(await failureOf(user, { connection: 'vault' })).toContain('scopes are not stated')
  })

  test('goes to a hosted tool, and not on to the agent', async () => {
    expect(await bot.runHosted(request((await enrol('own')).user, { tool: 'hosted', connection: 'own' }))).toEqual({
      echo: '***',
    })
  })

  test("of a tool's own connection is for that tool alone, within its scopes", async () => {
    const report = { tool: 'report', connection: undefined }
    expect(await tokenOf('sam', { ...report, scopes: undefined })).toBe('sam list read')
    expect(await tokenOf('sam', report)).toBe('sam read')
    for (const more of [
      { connection: 'reserved' },
      { ...report, scopes: ['write'] },
      { ...report, connection: 'machine' },
    ])
      await expect(tokenOf('sam', more)).rejects.toMatchObject({ code: 'forbidden' })
  })
})

describe('across the wait', () => {
  const approved = (user) => parkApproved(bot, dana, request(user, { tool: 'slow' }))

  test('nothing is minted until the capability is consumed', async () => {
    const { user } = await enrol()
    await bot.check(request(user))
    await bot.prepareAction(request(user))
    const actionId = await approved(user)
    const { capability } = await bot.resumeAction(actionId)
    expect(provider.requests).toEqual([])
    await bot.executeCapability(capability, undefined, () => expect(provider.requests).toHaveLength(1))
    const { items } = await bot.receipts({ actionId })
    expect(items.slice(-5, -1).map(({ type }) => type)).toEqual([
      'capability.consumed',
      'authorization.checked',
      'credential.issued',
      'execution.started',
    ])
  })

  test('the authorizer’s new refusal stops the tool, and mints nothing', async () => {
    const { user } = await enrol()
    const actionId = await approved(user)
    writeFileSync(join(gate.folder, `revoked-${user}`), '')
    await expect(bot.continueAction(actionId, never)).rejects.toMatchObject({ code: 'policy_denied' })
    expect(provider.requests).toEqual([])
  })

  test('a grant revoked at the provider stops the tool, and mints nothing', async () => {
    const { user, refreshToken } = await enrol()
    const actionId = await approved(user)
    await provider.revoke(refreshToken)
    const issued = provider.issued.length
    expect(await causeOf(bot.continueAction(actionId, never))).toContain(
      '(HTTP 400, invalid_grant): the grant is revoked',
    )
    expect(provider.issued).toHaveLength(issued)
  })

  test('a removed grant stops the tool, though a token from it is still good', async () => {
    const { user } = await enrol()
    await tokenOf(user)
    const actionId = await approved(user)
    await ops.removeGrant({ connection: 'crm', user })
    expect(await causeOf(bot.continueAction(actionId, never))).toContain('has no grant')
    expect(provider.requests).toHaveLength(1)
  })

  test('a refresh that is under way does not bring a removed grant back', async () => {
    const { user } = await enrol()
    const { reached, release } = holdNextAnswer()
    const failing = failureOf(user)
    await reached
    await ops.removeGrant({ connection: 'crm', user })
    release()
    expect(await failing).toContain('has no grant')
    expect(await ops.removeGrant({ connection: 'crm', user })).toMatchObject({ removed: false })
  })
})

describe('a provider that fails', () => {
  test.each([
    [{ scope: 'read write' }, 'wider than'],
    [{ access_token: 7 }, 'invalid answer'],
    [{ access_token: 'two\nlines' }, 'characters that OAuth does not allow'],
    [{ id_token: 'nonsense' }, 'invalid answer'],
    [{ token_type: 'DPoP' }, 'other than a bearer'],
    [{ expires_in: 0 }, 'already expired'],
  ])('with %j is refused, and the token that it rotated is kept', async (change, cause) => {
    const { user } = await enrol()
    alter(change)
    expect(await failureOf(user)).toContain(cause)
    provider.meddle = undefined
    expect(await provider.inspect(await tokenOf(user))).toEqual({ accountId: user, scope: 'read' })
  })

  test.each([
    ['got HTTP 503', (context) => Object.assign(context, { status: 503, body: 'Down' })],
    ['invalid answer', (context) => (context.body = '<html>')],
    ['more than 262144 bytes', (context) => (context.body = 'x'.repeat(300_000))],
    ['could not reach', (context) => context.req.socket.destroy()],
    [
      '(HTTP 400)',
      (context, token) => Object.assign(context, { status: 400, body: { error: token, error_description: token } }),
    ],
  ])('is recorded as "%s", and the grant still works', async (cause, answer) => {
    const { user, refreshToken } = await enrol()
    provider.meddle = (context) => answer(context, refreshToken)
    const recorded = await failureOf(user)
    expect(recorded).toContain(cause)
    expect(recorded).not.toContain(refreshToken)
    provider.meddle = undefined
    expect(await provider.inspect(await tokenOf(user))).toMatchObject({ accountId: user })
  })

  test('for a wrong setting says where', async () => {
    expect(await failureOf('sam', { connection: 'wrongSecret' })).toContain('check clientId, clientSecret')
    expect(await failureOf('sam', { connection: 'wrongIssuer' })).toContain('HTTP 404 from its discovery endpoint')
  })
})

describe('grants', () => {
  test('the command reads the token from standard input, and a repeat does not undo a rotation', async () => {
    const refreshToken = await provider.refreshTokenFor('piped')
    const put = await gate.cli(['grants', 'put', 'fresh', 'piped', '--tenant', 'acme'], { input: `${refreshToken}\n` })
    expect(put).toEqual({ code: 0, stdout: 'Stored the grant of piped in acme for fresh.\n', stderr: '' })
    const more = { connection: 'fresh', tenant: 'acme' }
    await tokenOf('piped', more)
    await ops.putGrant({ ...more, user: 'piped', refreshToken })
    expect(await provider.inspect(await tokenOf('piped', more))).toMatchObject({ accountId: 'piped' })

    const [empty, mistyped, removed] = await Promise.all([
      gate.cli(['grants', 'put', 'fresh', 'piped']),
      gate.cli(['grants', 'remove', 'fresh', 'piped']),
      gate.cli(['grants', 'remove', 'fresh', 'piped', '--tenant', 'acme']),
    ])
    expect(empty).toMatchObject({ code: 1, stderr: expect.stringContaining('standard input') })
    expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('no grant') })
    expect(removed.code).toBe(0)
    expect(await failureOf('piped', more)).toContain('has no grant')
  })

  test('are for operators alone, within their tenant, and for connections that use them', async () => {
    const owner = { connection: 'crm', user: 'sam' }
    const post = (path, token, body) => gate.http('POST', path, { token, body })
    const put = (token, more = {}) => post('/v1/grants', token, { ...owner, refreshToken: 'any', ...more })
    const bound = gate.token('operator', 'ops', 'acme')
    const others = [
      ['agent', 'bot'],
      ['approver', 'dana'],
      ['auditor', 'audit'],
      ['relay', 'relay'],
    ]
    for (const token of [...others.map((who) => gate.token(...who)), bound]) {
      expect((await put(token, { tenant: 'other' })).status).toBe(403)
      expect((await post('/v1/grants/remove', token, { ...owner, tenant: 'other' })).status).toBe(403)
    }
    expect((await put(bound)).body).toEqual({ ...owner, tenant: 'acme' })
    for (const more of [
      { connection: 'machine' },
      { connection: 'reserved' },
      { connection: 'none' },
      { refreshToken: '' },
    ])
      expect((await put(bound, more)).body.code).toBe('invalid_request')
  })
})

describe('two executors', () => {
  let second
  beforeAll(async () => {
    second = gate.spawn(['serve', 'capability-executor', '--json'], { NATS_URL: gate.natsUrl })
    await gate.ready(second)
  })
  afterAll(() => gate.kill(second))

  /** Over plain HTTP requests, spread in time, so that the calls are not packed into one message for one replica. */
  async function execute(prepared) {
    const token = gate.token('agent', 'bot')
    const answers = []
    for (const { actionId } of prepared) {
      answers.push(gate.http('POST', '/v1/executions', { token, body: { actionId, input: { note: INPUT } } }))
      await eventually(async () => (await bot.getAction(actionId)).status === 'executing')
    }
    return { answers: Promise.all(answers) }
  }

  test('cause one refresh for 50 concurrent executions, and all succeed', async () => {
    const { user } = await enrol()
    const prepared = await Promise.all(times(50, () => bot.prepareAction(request(user, { resource: 'crowd' }))))
    writeFileSync(join(gate.folder, 'crowd'), '')
    const { release } = holdNextAnswer()
    const started = await execute(prepared)
    release()
    const answers = await started.answers
    expect(answers.map(({ status }) => status)).toEqual(times(50, () => 200))
    expect(new Set(answers.map(({ body }) => body.token)).size).toBe(1)
    expect(provider.requests).toHaveLength(1)
    expect(new Set(readFileSync(join(gate.folder, 'crowd'), 'utf8').trim().split('\n')).size).toBe(2)
  })

  test('take turns when no token is reused, even if a claim is lost in the middle of a refresh', async () => {
    const { user } = await enrol('fresh')
    const prepared = await Promise.all(
      ['read', 'write'].flatMap((scope) =>
        times(4, () => bot.prepareAction(request(user, { connection: 'fresh', scopes: [scope] }))),
      ),
    )
    const { reached, release } = holdNextAnswer()
    const started = await execute(prepared)
    await reached
    const claims = await KeyValue.open(await executorsJetStream(), claimBucket)
    const key = keyOf('fresh', user)
    const taken = await eventually(() => claims.entry(key))
    let probes = 0
    // Once the claim has been taken and let go many times, a second refresh would have been sent.
    await eventually(async () => {
      const entry = await claims.entry(key)
      if (entry) await claims.delete(key, entry.revision)
      const revision = await claims.create('probe', '')
      await claims.delete('probe', revision)
      probes += 2
      return revision - probes > taken.revision + 10
    })
    expect(provider.requests).toHaveLength(1)
    release()
    expect((await started.answers).map(({ status }) => status)).toEqual(times(8, () => 200))
  })
})

test('a provider that answers late fails that action alone, and the grant outlasts that, a crash and a shutdown', async () => {
  const more = { connection: 'fresh' }
  const [{ user }, other] = [await enrol('fresh'), await enrol('fresh')]
  await tokenOf(user, more)
  gate.env.CREDENTIAL_TIMEOUT_MS = '3000'
  await gate.restart()
  await eventually(() => tokenOf(other.user, more))

  const { reached, release } = holdNextAnswer()
  const failing = failureOf(user, more)
  await reached
  await eventually(() => tokenOf(other.user, more))
  expect(await failing).toBe('The connection fresh gave no answer in 3000 ms')
  const stopped = gate.signal(gate.process, 'SIGTERM')
  await Promise.race([stopped, sleep(1500)])
  release()
  await stopped
  await gate.start()
  expect(await provider.inspect(await eventually(() => tokenOf(user, more)))).toMatchObject({ accountId: user })
})

test('no token, secret or input is on disk, in the store, the export, the database or the log', async () => {
  const { user } = await enrol()
  await tokenOf(user)
  // JetStream encrypts its files too, so what it gives back is what shows that a grant is sealed.
  const stored = await (await KeyValue.open(await executorsJetStream(), grantBucket)).get(keyOf('crm', user))
  const exported = await exportOf(gate)
  await bot.listActions()
  await gate.signal(gate.process, 'SIGTERM')
  const files = readdirSync(gate.folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  const disk = Buffer.concat(files.map(({ parentPath, name }) => readFileSync(join(parentPath, name))))
  const postgres = await startPostgres({
    folder: join(gate.data, 'postgres'),
    socketFolder: gate.folder,
    onProblem() {},
  })
  const database = JSON.stringify(
    await sql(postgres.url, 'SELECT * FROM holdpoint_actions').finally(() => postgres.stop()),
  )

  // A user's name is not secret, so finding it shows that the search looks in the right place.
  const places = [exported, gate.output, disk, database]
  expect(places.map((place) => place.includes(user))).toEqual([true, true, true, true])
  expect(stored).toMatch(/^1\./)
  places.push(stored, Buffer.from(stored.slice(2), 'base64url'))
  const secrets = [INPUT, provider.oidc.clientSecret, ...provider.issued]
  expect(secrets.filter((secret) => places.some((place) => place.includes(secret)))).toEqual([])
})
