import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { connect as connectToNats } from 'nats'
import { startPostgres } from '#embedded'
import { connect } from '#holdpoint'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { sql } from '../support/separate.js'
import { exportOf, park } from './helpers.js'

// Each piece of the operator's code that can fail does so, quoting the input.
const config = configSource(
  `{
  agents: { bot: {} },
  denialCooldownMs: 0,
  approvers: { dana: {} },
  tools: {
    pay: { input: z.object({ card: z.string(), order: z.string() }), record: ['order'], summary: ({ card }) => card },
    odd: { summary(input) { try { quote(input) } catch (error) { error.stack; error.message = 'Reworded'; throw error } } },
    brief: { executionTtlMs: 1 },
  },
  policy: { rules: [allow('read'), allow('brief'), allow('broken', { when: quote }), deny('erase'), ask('*')] },
  onApprovalRequest: quote,
}`,
  `const quote = (value) => { throw new Error('Cannot handle\\n    at ' + JSON.stringify(value)) }`,
)

const marker = (name) => `marker-${name}-${crypto.randomUUID()}`
const names = [
  'input',
  'context',
  'key',
  'approval',
  'denial',
  'cancellation',
  'settlement',
  'reference',
  'result',
  'error',
]
const secrets = Object.fromEntries(names.map((name) => [name, marker(name)]))
/** A recorded field is meant to be in the clear, so finding it shows that the search looks in the right place. */
const recorded = marker('recorded')
const input = { card: secrets.input, order: recorded }
const places = {}
let gate

async function useEveryPath(url, tokens) {
  const [bot, dana, ops] = await Promise.all(tokens.map((token) => connect({ url, token })))
  gate.clients.push(bot, dana, ops)
  const request = (tool) => ({
    tool,
    input,
    user: 'sam',
    context: secrets.context,
    idempotencyKey: marker('') + secrets.key,
  })
  const refused = (call, code) => expect(call).rejects.toMatchObject({ code })

  const actionId = await park(bot, request('pay'))
  await eventually(async () => (await dana.getAction(actionId)).approval.deliveries[0].status === 'failed')
  await dana.resolveActionApproval(actionId, { decision: 'approved', reason: secrets.approval })
  const { capability } = await bot.resumeAction(actionId)
  secrets[`capability ${url}`] = capability.split('.').at(-1)
  await refused(
    bot.executeCapability(capability, { card: secrets.input }, () => {}),
    'input_changed',
  )
  await bot.executeCapability(capability, input, (execution) => {
    expect(execution).toMatchObject({ input, context: secrets.context })
    secrets[`attempt ${url}`] = execution.attemptId
    execution.setReference(secrets.reference)
    return secrets.result
  })

  await dana.resolveActionApproval(await park(bot, request('odd')), { decision: 'denied', reason: secrets.denial })
  await bot.cancelAction(await park(bot, request('pay')), { reason: secrets.cancellation })
  await park(bot, request('pay'))
  await expect(bot.run(request('read'), () => Promise.reject(new Error(secrets.error)))).rejects.toThrow(secrets.error)
  for (const tool of ['broken', 'erase'])
    await refused(
      bot.run(request(tool), () => {}),
      'policy_denied',
    )
  await refused(bot.prepareAction({ ...request('pay'), input: [secrets.input] }), 'invalid_input')

  const lost = await bot.prepareAction(request('brief'))
  await bot.session.call('execute', { capability: lost.capability, input, attemptId: crypto.randomUUID() })
  await eventually(() => ops.settleAction(lost.actionId, { status: 'failed', reason: secrets.settlement }))
}

async function publishEvents(token) {
  const client = await connectToNats({ servers: gate.natsUrl, user: 'bot', pass: token, inboxPrefix: '_INBOX_bot' })
  gate.clients.push(client)
  const answers = client.subscribe('holdpoint.agent.bot.answers.events', { max: 2 })
  const data = { tool: 'pay', input, user: 'sam', context: secrets.context }
  const event = JSON.stringify({ specversion: '1.0', type: 'action.planned', source: 'test', id: secrets.key, data })
  for (const text of [event, event.slice(0, -1)])
    await client.request('holdpoint.agent.bot.events.action.planned', text, { timeout: 30_000 })
  const heard = []
  for await (const answer of answers) heard.push(answer.json().data?.status ?? answer.json().error.code)
  expect(heard.toSorted()).toEqual(['malformed_json', 'pending_approval'])
}

beforeAll(async () => {
  gate = await TestGate.start(config, { HOLDPOINT_LOG_LEVEL: 'trace' })
  const tokens = [gate.token('agent', 'bot'), gate.token('approver', 'dana'), gate.token('operator', 'ops')]
  tokens.forEach((token, index) => (secrets[`token ${index}`] = token.split('.').at(-1)))
  for (const url of [gate.natsUrl, gate.url]) await useEveryPath(url, tokens)
  await publishEvents(tokens[0])
  const [token] = tokens
  await gate.http('POST', '/v1/actions', {
    token,
    body: `{"input":"${secrets.input}"`,
    headers: { 'idempotency-key': secrets.key },
  })
  await gate.http('GET', `/v1/actions/${secrets.input}?user=${secrets.input}`, { token })
  await gate.http('GET', `/${secrets.input}`, { token: `${token}x` })
  await expect(connect({ url: gate.natsUrl, token: `${token}x` })).rejects.toThrow()

  places.export = await exportOf(gate)
  places.metrics = (await gate.http('GET', '/metrics', { token: tokens[2] })).body
  await gate.http('GET', '/v1/actions', { token })
  await gate.signal(gate.process, 'SIGTERM')
  places.output = gate.output

  const files = readdirSync(gate.data, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  places.disk = Buffer.concat(files.map(({ parentPath, name }) => readFileSync(join(parentPath, name))))
  const postgres = await startPostgres({
    folder: join(gate.data, 'postgres'),
    socketFolder: gate.folder,
    onProblem() {},
  })
  places.database = JSON.stringify(
    await sql(postgres.url, 'SELECT * FROM holdpoint_actions').finally(() => postgres.stop()),
  )
})
afterAll(() => gate?.dispose())

/** The text as it is, in hex, and in base64 at each of its three alignments. */
function disguises(text) {
  const shifted = [0, 1, 2].map((skip) => Buffer.from(text.slice(skip)))
  const encoded = ['base64', 'base64url'].flatMap((encoding) =>
    shifted.map((bytes) => bytes.toString(encoding).slice(0, -4)),
  )
  return [text, shifted[0].toString('hex'), ...encoded]
}

test.each([
  ['export', recorded],
  ['database', recorded],
  ['disk', recorded],
  ['output', 'Rule 3 threw Error'],
  ['metrics', '/v1/actions/:actionId'],
])('no secret is in the %s', (place, expected) => {
  expect(places[place].includes(expected)).toBe(true)
  const leaked = Object.keys(secrets).filter((name) =>
    disguises(secrets[name]).some((text) => places[place].includes(text)),
  )
  expect(leaked).toEqual([])
})
