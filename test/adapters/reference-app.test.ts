import { spawn } from 'node:child_process'
import { randomBytes, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { startTestGate } from 'holdpoint/testing'
import { ROOT } from '../docs/pages.js'
import { eventually } from '../support/gate.js'
import { QUIET } from './quiet.mjs'

const EXAMPLE = join(ROOT, 'examples/support-refund-agent')
const APP_TOKEN = randomUUID()
const folder = mkdtempSync(join(tmpdir(), 'holdpoint-app-'))
const PAYMENTS_FILE = join(folder, 'payments.jsonl')
let gate, app, appUrl, dana

// The service's public address, which stays as it is redeployed. It can also lose the gate's callbacks.
let isCallbackBlocked = false
const front = createServer(async (request, response) => {
  const forwarded = { method: 'POST', headers: request.headers, body: request, duplex: 'half' }
  const answer = isCallbackBlocked ? undefined : await fetch(appUrl + request.url, forwarded).catch(() => undefined)
  response.writeHead(answer?.status ?? 502).end()
})

function launch(more = {}) {
  const env = { ...QUIET, HOLDPOINT_URL: gate.url, HOLDPOINT_TOKEN: gate.token('agent', 'support-bot'), APP_TOKEN }
  const args = ['--import', join(ROOT, 'test/adapters/apps/provider.mjs'), join(EXAMPLE, 'server.js')]
  const child = spawn(process.execPath, args, { env: { ...env, PAYMENTS_FILE, PORT: '0', MODEL: 'scripted', ...more } })
  const launched = { child, output: '', closed: once(child, 'close') }
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (launched.output += text))
  return launched
}

async function deploy() {
  app = launch()
  appUrl = await eventually(() => (expect(app.output).toMatch(/^Listening/m), /http:\S+/.exec(app.output)[0]), 60_000)
}

async function crash() {
  app?.child.kill('SIGKILL')
  await app?.closed
}

beforeAll(async () => {
  writeFileSync(PAYMENTS_FILE, '')
  await once(front.listen(0, '127.0.0.1'), 'listening')
  const env = {
    APP_URL: `http://127.0.0.1:${front.address().port}`,
    CALLBACK_SECRET: `whsec_${randomBytes(32).toString('base64')}`,
  }
  gate = await startTestGate({ config: join(EXAMPLE, 'holdpoint.config.ts'), env })
  dana = gate.token('approver', 'dana')
  await deploy()
}, 180_000)

afterAll(async () => {
  await Promise.all([crash(), gate?.stop()])
  front.close()
  rmSync(folder, { recursive: true, force: true })
})

async function post(path, token, body = {}, headers = {}) {
  const response = await fetch(appUrl + path, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }), ...headers },
    body: JSON.stringify(body),
  })
  return { http: response.status, ...(await response.json()) }
}

const refund = (orderId, amount, more = {}, headers = {}) =>
  post('/refund', APP_TOKEN, { customer: 'sam', orderId, amount, ...more }, headers)

function paid(orderId) {
  const payments = readFileSync(PAYMENTS_FILE, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
  return payments.filter((payment) => payment.orderId === orderId).map(({ amount }) => amount)
}

test('$50 is refunded at once, and once for one key; more than $500 is denied', async () => {
  const key = { 'idempotency-key': 'first' }
  expect(await refund('small', 50, {}, key)).toMatchObject({ http: 200, status: 'refunded' })
  expect(await refund('small', 50, {}, key)).toMatchObject({ http: 409, status: 'already_ran' })
  expect(await refund('large', 500.01)).toMatchObject({ http: 403, message: expect.stringContaining('Over $500') })
  expect(await refund('odd', '50')).toMatchObject({ http: 422, message: expect.stringContaining('amount') })
  expect([paid('small'), paid('large'), paid('odd')]).toEqual([[50], [], []])
})

test('$500 waits through a redeploy, and the callback finishes it', async () => {
  const { http, actionId } = await refund('medium', 500)
  expect(http).toBe(202)
  await crash()
  await deploy()
  expect(paid('medium')).toEqual([])
  expect(await post(`/refunds/${actionId}/approve`, dana)).toMatchObject({ http: 200 })
  await eventually(() => paid('medium').length)
  expect(await post(`/refunds/${actionId}/resume`, APP_TOKEN)).toMatchObject({ http: 409, code: 'action_ended' })
  expect(paid('medium')).toEqual([500])
})

test('without the callback, resuming makes the refund, but only after approval', async () => {
  isCallbackBlocked = true
  const { actionId } = await refund('resumed', 60)
  expect(await post(`/refunds/${actionId}/resume`, APP_TOKEN)).toMatchObject({ http: 409, code: 'action_pending' })
  await post(`/refunds/${actionId}/approve`, dana)
  expect(await post(`/refunds/${actionId}/resume`, APP_TOKEN)).toMatchObject({ http: 200, amount: 60 })
  expect(paid('resumed')).toEqual([60])
  isCallbackBlocked = false
})

test('a denied refund is never made', async () => {
  const { actionId } = await refund('denied', 200)
  expect(await post(`/refunds/${actionId}/deny`, dana, { reason: 'Delivered' })).toEqual({
    http: 200,
    status: 'denied',
  })
  expect(await post(`/refunds/${actionId}/resume`, APP_TOKEN)).toMatchObject({ http: 403, reason: 'Delivered' })
  expect(paid('denied')).toEqual([])
})

test("a model's refund waits too, and the callback finishes it", async () => {
  const message = JSON.stringify([JSON.stringify({ orderId: 'chat', amount: 70, reason: 'Late' })])
  const { http, pending } = await post('/chat', APP_TOKEN, { customer: 'sam', message })
  expect([http, paid('chat')]).toEqual([202, []])
  await post(`/refunds/${pending[0]}/approve`, dana)
  await eventually(() => paid('chat').length)
  expect(paid('chat')).toEqual([70])
})

test("a customer's text stays text on the page", async () => {
  const markup = `<b title="x">Tom & Jo's</b>`
  const { actionId } = await refund(markup, 200, { reason: markup, customer: markup })
  const html = await (
    await fetch(`${appUrl}/refunds/${actionId}`, { headers: { authorization: `Bearer ${dana}` } })
  ).text()
  expect(html).not.toContain('<b ')
  expect(html.split('&#60;b title=&#34;x&#34;&#62;Tom &#38; Jo&#39;s&#60;/b&#62;')).toHaveLength(4)
})

test('a missing or wrong credential does nothing', async () => {
  const { actionId } = await refund('guarded', 200)
  const routes = ['/refund', '/chat', ...['approve', 'deny', 'resume'].map((verb) => `/refunds/${actionId}/${verb}`)]
  for (const route of routes)
    for (const token of [undefined, 'wrong'])
      expect(await post(route, token, { customer: 'sam', orderId: 'guarded', amount: 5 })).toMatchObject({ http: 401 })
  for (const token of [APP_TOKEN, gate.token('approver', 'lee'), gate.token('agent', 'support-bot')])
    expect([401, 403, 404]).toContain((await post(`/refunds/${actionId}/approve`, token)).http)
  expect((await fetch(`${appUrl}/refunds/${actionId}`)).status).toBe(401)
  expect((await fetch(`${appUrl}/holdpoint`, { method: 'POST', body: '{}' })).status).toBe(401)
  expect((await (await gate.connect('auditor', 'ada')).getAction(actionId)).status).toBe('pending_approval')
  expect(paid('guarded')).toEqual([])
})

test('the service does not start without its credentials', async () => {
  const launched = launch({ APP_TOKEN: '', HOLDPOINT_TOKEN: '' })
  expect((await launched.closed)[0]).toBe(1)
  expect(launched.output).toContain('Set HOLDPOINT_TOKEN and APP_TOKEN.')
})
