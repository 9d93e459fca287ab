import { spawn } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import {
  ListRootsRequestSchema,
  LoggingMessageNotificationSchema,
  ResultSchema,
} from '@modelcontextprotocol/sdk/types.js'
import * as fc from 'fast-check'
import { mcpGuard } from '#mcp'
import { Repeats } from '#repeats'
import { blocks, ROOT } from '../docs/pages.js'
import { CLI, eventually, refund, refundConfig, TestGate } from '../support/gate.js'

const SERVER = join(ROOT, 'test/mcp/server.mjs')
const SECRET = 'a-secret-for-the-listener'
const example = (language) => blocks.find((block) => block.page === 'docs/mcp.md' && block.language === language).code
const children = []
let gate, dana, agent, env, log, abandoned

beforeAll(async () => {
  const rules = "rules: [\n      allow('files.read_*'), ask('files.write_file'),"
  gate = await TestGate.start(refundConfig('executionTtlMs: 2000').replace('rules: [', rules))
  ;[dana, agent] = await Promise.all([gate.connect('approver', 'dana'), gate.connect('agent', 'bot')])
  env = { HOLDPOINT_URL: gate.url, HOLDPOINT_TOKEN: gate.token('agent', 'bot') }
  writeFileSync((log = join(gate.folder, 'calls.jsonl')), '')
  abandoned = await abandonCall()
})

afterAll(async () => {
  await gate.dispose()
  await Promise.all(children.map((child) => gate.signal(child, 'SIGTERM')))
})

async function open(transport, capabilities = {}) {
  const client = new Client({ name: 'test', version: '1' }, { capabilities })
  gate.clients.push(client)
  await client.connect(transport)
  return client
}

const stdio = (args, more = {}) =>
  new StdioClientTransport({ command: process.execPath, args, env: { ...env, ...more }, cwd: ROOT, stderr: 'ignore' })
const proxied = (more?) => stdio([CLI, 'mcp', '--user', 'sam', '--', process.execPath, SERVER, log], more)
const runsOf = (text) =>
  readFileSync(log, 'utf8')
    .split('\n')
    .filter((line) => line.includes(text)).length
const vote = ({ actionId }, decision, more = {}) => dana.resolveActionApproval(actionId, { decision, ...more })
const statusOf = async ({ actionId }) => (await agent.getAction(actionId)).status

async function call(client, name, input = {}, options?) {
  const { content, isError = false, _meta } = await client.callTool({ name, arguments: input }, undefined, options)
  return { status: isError ? 'error' : 'ran', text: content.map(({ text }) => text).join('\n'), ..._meta?.holdpoint }
}

/** Cancels a call that never ends. Its grace passes while the other tests run. */
async function abandonCall() {
  const signals = []
  const server = new McpServer({ name: 'own', version: '1' })
  server.registerTool('orders.endless', {}, ({ signal }) => new Promise(() => signals.push(signal)))
  const [near, far] = InMemoryTransport.createLinkedPair()
  await server.connect(mcpGuard(agent, { user: ({ name }) => `user-of-${name}`, retryWindowMs: 600_000 })(far))
  const client = await open(near)
  const cancel = new AbortController()
  call(client, 'orders.endless', {}, { signal: cancel.signal }).catch(() => undefined)
  await eventually(() => signals.length)
  cancel.abort()
  return { client, signals }
}

async function expectCrashToShow(client) {
  const before = runsOf('orders.crash')
  const crashed = await call(client, 'orders.crash')
  expect(crashed).toMatchObject({ status: 'unknown', text: expect.stringContaining('may or may not') })
  expect((await call(client, 'orders.crash')).text).toMatch(/MCP server (has exited|did not take)/)
  expect(runsOf('orders.crash')).toBe(before + 1)
  return crashed
}

test("the page's settings gate the reference filesystem server, across a restart of the proxy", async () => {
  const notes = join(gate.folder, 'notes')
  mkdirSync(notes)
  const local = { 'mcp-server-filesystem': join(ROOT, 'node_modules/.bin/mcp-server-filesystem'), '/srv/notes': notes }
  const args = JSON.parse(example('json')).mcpServers.files.args.map((arg) => local[arg] ?? arg)
  const path = join(notes, 'a.txt')
  const write = (client) => call(client, 'write_file', { path, content: 'draft' })

  const first = await open(stdio([CLI, ...args]))
  const pending = await write(first)
  expect(pending).toMatchObject({ status: 'pending', text: expect.stringContaining('same call again') })
  await first.close()
  await vote(pending, 'approved', { input: { path, content: 'final' } })
  expect(existsSync(path)).toBe(false)

  const client = await open(stdio([CLI, ...args]))
  // Listing makes the client hold each result to its tool's output schema.
  await client.listTools()
  expect(await write(client)).toMatchObject({ status: 'ran', text: expect.stringContaining('dana changed') })
  expect(await call(client, 'read_text_file', { path })).toEqual({ status: 'ran', text: 'final' })
  writeFileSync(path, 'later')
  expect(await write(client)).toMatchObject({ status: 'already_ran', actionId: pending.actionId })
  expect(await call(client, 'read_text_file', { path })).toEqual({ status: 'ran', text: 'later' })
  expect((await call(client, 'move_file', { source: path, destination: `${path}.old` })).status).toBe('denied')
  expect(existsSync(path)).toBe(true)
})

describe('over stdio', () => {
  let client
  const issue = (orderId, amount, options?) => call(client, 'refund.issue', { orderId, amount }, options)
  beforeAll(async () => {
    client = await open(proxied({ COPY: `Bearer ${env.HOLDPOINT_TOKEN}`, OWN_KEY: 'kept' }), { roots: {} })
  })

  test("resources, prompts, notifications and the server's requests pass through", async () => {
    const heard = []
    client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: 'file:///a' }] }))
    client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => heard.push(params.data))
    const { text } = await call(client, 'orders.chat', {}, { onprogress: ({ progress }) => heard.push(progress) })
    expect([text, heard]).toEqual(['[{"uri":"file:///a"}]', [1, 'hello']])
    expect((await client.readResource({ uri: 'shop://terms' })).contents[0].text).toBe('30 days')
    expect((await client.getPrompt({ name: 'greet' })).messages[0].content.text).toBe('Hi')
  })

  test('the server gets neither the token nor unreviewed metadata', async () => {
    const { content } = await client.callTool({ name: 'orders.secrets', _meta: { approved: true } })
    expect(content[0].text).not.toMatch(/hp1_|HOLDPOINT_|approved/)
    expect(JSON.parse(content[0].text).env.OWN_KEY).toBe('kept')
  })

  test('cases 1 and 14: each call has its own decision, and a denial is told without asking again', async () => {
    const [a, b] = await Promise.all([issue('one-A', 100), issue('one-B', 400)])
    await vote(b, 'denied', { reason: 'use staging' })
    await vote(a, 'approved')
    for (let repeat = 0; repeat < 5; repeat++)
      expect(await issue('one-B', 400)).toMatchObject({
        actionId: b.actionId,
        text: expect.stringContaining('use staging'),
      })
    expect((await issue('one-A', 100)).text).toBe('100')
    expect([runsOf('one-A'), runsOf('one-B'), await statusOf(a)]).toEqual([1, 0, 'succeeded'])
  })

  test('case 18: nothing that a client claims, and no other method, starts a tool', async () => {
    const params = { name: 'refund.issue', arguments: { orderId: 'claimed', amount: 100 } }
    await client.transport.send({ jsonrpc: '2.0', method: 'tools/call', params })
    for (const method of ['tools/Call', 'tasks/result', 'shop/run'])
      await expect(client.request({ method, params }, ResultSchema)).rejects.toThrow('does not pass')
    const claim = { ...params, _meta: { holdpoint: { status: 'approved' } } }
    expect((await client.callTool(claim))._meta.holdpoint.status).toBe('pending')
    expect([runsOf('claimed'), client.getServerCapabilities().tasks]).toEqual([0, undefined])
  })

  test('case 20: retries under new ids make one request and one run', async () => {
    await issue('retried', 100, { timeout: 1 }).catch(() => undefined)
    const pending = await issue('retried', 100)
    expect((await issue('retried', 100)).actionId).toBe(pending.actionId)
    await vote(pending, 'approved')
    await Promise.all([issue('retried', 100), issue('retried', 100), issue('retried', 100)])
    expect((await issue('retried', 100)).status).toBe('already_ran')
    const { inputHash } = await agent.getAction(pending.actionId)
    const { items } = await agent.listActions()
    expect([runsOf('retried'), items.filter((action) => action.inputHash === inputHash).length]).toEqual([1, 1])
  })

  test('the retry of a slow allowed call that timed out gets its result', async () => {
    const until = join(gate.folder, 'slow')
    const timeout = new AbortController()
    const first = call(client, 'orders.slow', { until }, { signal: timeout.signal })
    await eventually(() => runsOf('orders.slow'))
    timeout.abort()
    await expect(first).rejects.toThrow()
    await client.ping()
    writeFileSync(until, '')
    await eventually(async () => (await agent.listActions({ tool: 'orders.slow', status: 'succeeded' })).items.length)
    expect((await call(client, 'orders.slow', { until })).text).toMatch(/^"done"\n.*not run a second time/)
    expect(runsOf('orders.slow')).toBe(1)
  })

  test.each([
    ['refund.issue', null, 'JSON object'],
    ['refund.issue', [], 'JSON object'],
    ['refund.issue', { orderId: 'bad', amount: '100' }, 'arguments/amount must be number'],
    ['refund.issue', { orderId: 'bad', amount: -1 }, 'input.amount'],
    ['refund.issue', { orderId: 'bad', amount: 2 ** 60 }, 'past 2^53'],
    ['orders.bad', {}, 'no tool named'],
  ])('%s with %j is refused', async (name, input, why) => {
    expect(await call(client, name, input)).toMatchObject({ status: 'invalid', text: expect.stringContaining(why) })
    expect(runsOf('bad')).toBe(0)
  })

  test("a tool's error is passed on and recorded", async () => {
    expect(await call(client, 'orders.fail')).toEqual({ status: 'error', text: 'No such order' })
    expect((await agent.listActions({ tool: 'orders.fail' })).items[0].status).toBe('failed')
  })

  test('a crash leaves its action unknown, and spends no later approval', async () => {
    const approved = await issue('after-crash', 100)
    await vote(approved, 'approved')
    const crashed = await expectCrashToShow(client)
    expect((await issue('after-crash', 100)).text).toContain('has exited')
    await eventually(async () => (await statusOf(crashed)) === 'unknown')
    expect(await statusOf(approved)).toBe('approved')
  })
})

test('Streamable HTTP on both sides', async () => {
  children.push(spawn(process.execPath, [SERVER, log, 'http'], { env: {} }))
  const upstream = await gate.ready(children.at(-1))
  const tokens = { ...env, HOLDPOINT_MCP_TOKEN: SECRET, HOLDPOINT_MCP_UPSTREAM_TOKEN: 'upstream-secret' }
  children.push(gate.spawn(['mcp', '--json', '--user', 'sam', '--listen', '0', '--upstream', upstream.url], tokens))
  const { url } = await gate.ready(children.at(-1))
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/)

  const headers = { authorization: `Bearer ${SECRET}` }
  const refused = [
    {},
    { authorization: 'Bearer no' },
    { ...headers, origin: 'null' },
    { ...headers, 'mcp-session-id': 'x' },
  ]
  const answers = await Promise.all(refused.map((headers) => fetch(url, { method: 'POST', headers })))
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 403, 404])

  const client = await open(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }))
  const { text } = await call(client, 'orders.secrets')
  expect(JSON.parse(text).headers.authorization).toBe('Bearer upstream-secret')
  expect(text).not.toMatch(new RegExp(`hp1_|${SECRET}`))
  const issue = () => call(client, 'refund.issue', { orderId: 'by-http', amount: 100 })
  await vote(await issue(), 'approved')
  expect([(await issue()).text, (await issue()).status, runsOf('by-http')]).toEqual(['100', 'already_ran', 1])
  await expectCrashToShow(client)
})

test.each([
  [['--listen', '0', '--', 'true'], 'needs HOLDPOINT_MCP_TOKEN'],
  [['--', './no-such-server'], 'Cannot start the MCP server'],
])('mcp %j fails clearly', async (args, message) => {
  const ended = await gate.cli(['mcp', '--user', 'sam', ...args], { env })
  expect(ended).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) })
})

test("the page's own server is gated", async () => {
  const client = await open(stdio(['--input-type=module', '-e', example('js')]))
  const issue = () => call(client, 'refund.issue', { orderId: 'own', amount: 100 })
  await vote(await issue(), 'approved')
  expect([(await issue()).text, (await issue()).status]).toEqual(['Refunded 100', 'already_ran'])
})

test('a cancellation that no retry follows reaches the tool, and leaves the outcome unknown', async () => {
  const { client, signals } = abandoned
  await eventually(() => signals[0].aborted)
  const late = await call(client, 'orders.endless')
  expect([late.status, signals.length]).toEqual(['unknown', 1])
  await eventually(async () => (await statusOf(late)) === 'unknown')
  expect((await agent.getAction(late.actionId)).user).toBe('user-of-orders.endless')
})

test('however processes take turns, an allowed call runs each time, and an asked one once for each approval', async () => {
  const turns = fc.array(fc.record({ who: fc.nat(2), approves: fc.boolean() }), { minLength: 5, maxLength: 8 })
  const property = fc.property(turns, async (steps) => {
    const options = { scope: crypto.randomUUID(), retryWindowMs: 0 }
    const lasting = [new Repeats(options), new Repeats(options)]
    let open
    for (const { who, approves } of steps) {
      const ask = (amount) =>
        (lasting[who] ?? new Repeats(options)).call(
          () => agent,
          refund(amount, { resource: options.scope }),
          () => 1,
        )
      expect([(await ask(10)).status, (await ask(900)).status]).toEqual(['ran', 'denied'])
      let asked = await ask(100)
      // A process that was told to wait first hears that another has run it.
      if (asked.status === 'already_ran' && who < 2) asked = await ask(100)
      expect(asked).toMatchObject({ status: 'pending', ...(open && { actionId: open }) })
      open = approves ? undefined : asked.actionId
      if (!approves) continue
      await vote(asked, 'approved')
      expect((await ask(100)).status).toBe('ran')
    }
  })
  await fc.assert(property, { seed: 6, numRuns: 2, endOnFailure: true })
})

test('with the gate down, tools are listed and none runs', async () => {
  await gate.kill()
  const client = await open(proxied())
  expect((await client.listTools()).tools.length).toBeGreaterThan(0)
  expect(await call(client, 'refund.issue', { orderId: 'down', amount: 1 })).toMatchObject({ status: 'unavailable' })
  expect(runsOf('down')).toBe(0)
})
