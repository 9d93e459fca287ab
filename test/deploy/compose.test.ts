import { once } from 'node:events'
import { existsSync, readdirSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { connect } from '#holdpoint'
import { serviceNames } from '#keys'
import { eventually, refund, refundConfig } from '../support/gate.js'
import { sql } from '../support/separate.js'
import { roundTrip } from './servers.js'
import { Stack } from './stack.js'

// The hosted tool runs until the file `done` exists.
const config = refundConfig(
  `production: true, publicUrl: 'https://gate.example.com'`,
  `import { existsSync, writeFileSync } from 'node:fs'
const slow = async () => {
  writeFileSync('running', '')
  while (!existsSync('done')) await new Promise((resolve) => setTimeout(resolve, 50))
  return 'finished'
}`,
).replace('tools: {', `tools: { 'orders.slow': { execute: slow, timeoutMs: 600_000 },`)

let stack, bot, dana
beforeAll(async () => {
  stack = await Stack.start(config)
  bot = await stack.connect('agent', 'bot', { timeoutMs: 60_000 })
  dana = await stack.connect('approver', 'dana', { timeoutMs: 60_000 })
}, 240_000)
afterAll(() => stack?.dispose())

test('the stack, in production, takes an action through approval with a token made as the docs say', async () => {
  const { stdout: token } = await stack.run('gateway', ['token', 'agent', 'bot'])
  const agent = await connect({ url: stack.url, token })
  stack.clients.push(agent)
  expect(await roundTrip(agent, dana)).toEqual([{ orderId: 'A-1', amount: 200 }])
  expect((await agent.listActions()).items).toMatchObject([{ status: 'succeeded' }])
  expect(await agent.verifyDurableReceipts()).toMatchObject({ ok: true })
})

test('a secret is mounted only in the services that use it', () => {
  const filesOf = (name) =>
    stack.services[name].volumes
      .filter((volume) => !volume.startsWith('/'))
      .flatMap((volume) => readdirSync(join(stack.volume(volume.split(':')[0]), 'keys')))
  const holders = (file) => serviceNames.filter((name) => filesOf(name).includes(file))
  expect(['signing.pem', 'ledger.key'].map(holders)).toEqual([['action-ledger'], ['action-ledger']])
  expect(['tokens.key', 'login.pem'].map(holders)).toEqual([['gateway'], ['gateway']])
  expect(holders('data.key')).not.toContain('action-ledger')
  expect(holders('jetstream.key')).toEqual([])
  for (const name of serviceNames) expect(holders(`nats-${name}.key`)).toEqual([name])
})

test("the gateway's role cannot write to the database, and passes doctor", async () => {
  const url = stack.services.gateway.environment.DATABASE_URL.replace(
    '@postgres',
    `@${new URL(stack.postgres.url).host}`,
  )
  await expect(sql(url, 'DELETE FROM holdpoint_actions')).rejects.toThrow('permission denied')
  const { code, stdout } = await stack.run('gateway', ['doctor', '--service', 'gateway'])
  expect([code, stdout]).toEqual([0, expect.stringMatching(/ok +nats +fsync[^]*ok +postgres +migrations/)])
})

test('the admin container backs up the running stack', async () => {
  const { code, stdout } = await stack.run('admin', ['backup', 'gate.backup', '--json'])
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { tips: [{ stream: 'main' }] }])
})

test('a rolling restart of every service under load fails no call, and lets a hosted tool finish', async () => {
  const old = { ...stack.containers }
  const hosted = bot.runHosted({ tool: 'orders.slow', input: {}, user: 'sam', waitMs: 600_000 })
  await eventually(() => existsSync(join(stack.folder, 'running')))
  await Promise.all(serviceNames.map((name) => stack.up(name)))

  let [isRolling, count] = [true, 0]
  const load = Array.from({ length: 4 }, async () => {
    while (isRolling) {
      const orderId = `R-${count++}`
      expect(await roundTrip(bot, dana, orderId)).toEqual([{ orderId, amount: 200 }])
    }
  })
  async function roll() {
    const executor = old['capability-executor']
    const draining = stack.signal(executor.process, 'SIGTERM')
    for (const name of ['policy', 'approval-broker', 'gateway', 'action-ledger']) {
      const before = count
      await stack.signal(old[name].process, 'SIGTERM')
      await eventually(() => count > before + load.length)
    }
    expect([executor.process.exitCode, await stack.isHealthy(executor)]).toEqual([null, false])
    writeFileSync(join(stack.folder, 'done'), '')
    await draining
  }
  await Promise.all([roll().finally(() => (isRolling = false)), ...load])
  expect(await hosted).toBe('finished')
  expect(serviceNames.map((name) => old[name].process.exitCode)).toEqual([0, 0, 0, 0, 0])
}, 240_000)

test('a gateway that is told to stop answers the HTTP requests in hand, and its long polls as things stand', async () => {
  const { gateway, policy } = stack.containers
  const token = stack.token('agent', 'bot')
  const { actionId } = await bot.prepareAction(refund(300))
  stack.url = `http://${gateway.address}:7420`

  policy.process.kill('SIGSTOP')
  // The server says 100 Continue once it has taken a request.
  const send = async (method, path, body?) => {
    const headers = { authorization: `Bearer ${token}`, expect: '100-continue' }
    const sent = request(stack.url + path, { method, headers }).end(body && JSON.stringify(body))
    const answer = once(sent, 'response').then(async ([response]) => [
      response.statusCode,
      (await json(response)).status,
    ])
    await once(sent, 'continue')
    return { answer }
  }
  const poll = await send('GET', `/v1/actions/${actionId}?waitMs=60000`)
  const plan = await send('POST', '/v1/actions', refund(5))
  const stopped = stack.signal(gateway.process, 'SIGTERM')
  expect(await poll.answer).toEqual([200, 'pending_approval'])
  policy.process.kill('SIGCONT')
  expect(await plan.answer).toEqual([200, 'ready'])
  await stopped
  expect(gateway.process.exitCode).toBe(0)
})
