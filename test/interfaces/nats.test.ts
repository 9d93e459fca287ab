import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { connect } from 'nats'
import { readClaims } from '#protocol'
import { eventually, refund, TestGate } from '../support/gate.js'
import { CONFIG, nested, order } from './config.js'

const connections = []
let gate, bot, dana, operator

/** An agent that has only the `nats` package. A token that is bound to a tenant adds its badge to each subject. */
async function plainAgent(name, tenant?) {
  const pass = gate.token('agent', name, tenant)
  const connection = await connect({ servers: gate.natsUrl, user: name, pass, inboxPrefix: `_INBOX_${name}` })
  connections.push(connection)
  const home = `holdpoint.agent.${name}`
  const badge = tenant ? `.${readClaims(pass).tokenId}~${tenant}` : ''
  const heard = []
  connection.subscribe(`${home}.answers${badge}.>`, {
    callback: (_error, message) => message && heard.push({ subject: message.subject, ...message.json<object>() }),
  })
  await connection.flush()

  const next = (matches) => eventually(() => heard.some(matches) && heard.splice(heard.findIndex(matches), 1)[0])
  const publish = (event, subject = `${home}.events.action.planned${badge}`) =>
    connection
      .jetstream({ timeout: 30_000 })
      .publish(subject, typeof event === 'string' ? event : JSON.stringify(event))
  return {
    connection,
    next,
    publish,
    async plan(data, id = randomUUID()) {
      await publish(eventOf(data, id))
      return next((answer) => answer.id === id)
    },
    call(operation, data, id = randomUUID()) {
      connection.publish(`${home}.calls.${operation}${badge}.mine`, JSON.stringify({ id, data }))
      return next((answer) => answer.id === id)
    },
  }
}

function eventOf(data, id = randomUUID()) {
  return { specversion: '1.0', type: 'action.planned', source: 'test', id, data }
}

beforeAll(async () => {
  gate = await TestGate.start(CONFIG)
  bot = await plainAgent('bot')
  dana = await gate.connect('approver', 'dana', { link: 'http' })
  operator = gate.token('operator', 'ops')
})
afterAll(async () => {
  await Promise.all(connections.map((connection) => connection.close()))
  await gate?.dispose()
})

const actionsOf = async (user) => (await gate.http('GET', `/v1/actions?user=${user}`, { token: operator })).body.items

describe('an action.planned event', () => {
  test('is acknowledged by JetStream, and answered under its id', async () => {
    const event = { ...eventOf(refund(20)), time: new Date(), datacontenttype: 'application/json', traceparent: '00' }
    expect(await bot.publish(event)).toMatchObject({ seq: expect.any(Number), duplicate: false })
    expect(await bot.next(({ id }) => id === event.id)).toMatchObject({
      subject: 'holdpoint.agent.bot.answers.events',
      data: { status: 'ready', capability: expect.any(String) },
    })
    expect((await bot.plan(refund(900))).data).toMatchObject({ status: 'denied', reason: 'Over $500' })
  })

  test('with the same id is the same action, or a conflict', async () => {
    const [id, user] = [randomUUID(), randomUUID()]
    const first = await bot.plan(refund(200, { user }), id)
    expect(await bot.plan(refund(200, { user }), id)).toEqual(first)
    expect((await bot.call('prepare', refund(200, { user, idempotencyKey: id }))).data).toEqual(first.data)
    expect((await bot.plan(refund(201, { user }), id)).error.code).toBe('idempotency_conflict')
    expect(await actionsOf(user)).toHaveLength(1)
  })

  test('in a batch has its own fate, and its own dead letter', async () => {
    const user = randomUUID()
    const good = Array.from({ length: 300 }, () => eventOf(refund(200, { user })))
    const bad = JSON.stringify(eventOf(order('INPUT'), 'batched')).replace('"INPUT"', '{"a":1, "a":2}')
    await bot.publish(`\ufeff[\r\n${bad},\r\n${JSON.stringify(good).slice(1)}`)
    await bot.publish(Array.from({ length: 1001 }, () => eventOf(refund(200, { user }))))

    expect((await bot.next(({ id }) => id === 'batched')).error.code).toBe('invalid_input')
    for (const event of good) expect((await bot.next(({ id }) => id === event.id)).data.status).toBe('pending_approval')
    await bot.next(({ id, error }) => id === null && error?.message.includes('at most 1000 events'))
    const { body } = await gate.http('GET', `/v1/actions?user=${user}&limit=500`, { token: operator })
    expect(body.items).toHaveLength(good.length)
    const { items } = JSON.parse((await gate.cli(['dead-letters', '--json'])).stdout)
    expect(items.filter(({ event }) => event === bad)).toHaveLength(1)
  })

  test('is followed by its outcomes, and carried out by calls', async () => {
    const { actionId, status } = (await bot.plan(refund(200))).data
    const outcome = (status) => bot.next(({ data }) => data?.actionId === actionId && data.status === status)
    expect(status).toBe('pending_approval')
    await dana.resolveActionApproval(actionId, { decision: 'approved' })
    await outcome('approved')

    const { capability } = (await bot.call('resume', { actionId })).data
    const attemptId = randomUUID()
    expect((await bot.call('execute', { capability, attemptId })).data.input).toEqual(refund(200).input)
    await bot.call('outcome', { actionId, attemptId, status: 'succeeded' })
    await outcome('succeeded')
    expect((await bot.call('receipts', { actionId })).data.items).toHaveLength(8)
  })

  test('that is malformed is answered, is dead-lettered and blocks nothing', async () => {
    const other = await plainAgent('other')
    const withInput = (id, json) => JSON.stringify(eventOf(order('INPUT'), id)).replace('"INPUT"', json)
    const cases = [
      [null, 'malformed_json', '{"specversion":'],
      [null, 'malformed_json', ''],
      [null, 'invalid_request', 'null'],
      [null, 'invalid_request', refund(20)],
      ['type', 'invalid_request', { ...eventOf(refund(20), 'type'), type: 'approval.resolved' }],
      ['no-data', 'invalid_request', eventOf(undefined, 'no-data')],
      ['key', 'invalid_request', eventOf(refund(20, { idempotencyKey: 'another' }), 'key')],
      ['schema', 'invalid_input', eventOf(refund(-1), 'schema')],
      ['twice', 'invalid_input', withInput('twice', '{"a":1,"a":2}')],
      ['huge', 'invalid_input', withInput('huge', '1e999')],
      ['deep', 'input_too_deep', withInput('deep', nested(100_000))],
      ['large', 'input_too_large', eventOf(order('x'.repeat(2_000_000)), 'large')],
    ]
    for (const [, , event] of cases) await other.publish(event)
    expect((await other.plan(refund(20))).data.status).toBe('ready')
    for (const [id, code] of cases) await other.next((answer) => answer.id === id && answer.error?.code === code)

    const { items } = JSON.parse((await gate.cli(['dead-letters', '--json'])).stdout)
    const letters = items.filter(({ agent }) => agent === 'other')
    expect(letters.map(({ code }) => code).sort()).toEqual(cases.map(([, code]) => code).sort())
    expect(letters.map(({ event }) => event)).toContain('{"specversion":')
    expect((await gate.cli(['dead-letters'])).stdout).toMatch(/other +invalid_input +The input of refund.issue/)
  })
})

describe('a call', () => {
  test('is answered on the inbox that its subject names, and once for one id', async () => {
    const id = randomUUID()
    const answer = await bot.call('prepare', refund(20), id)
    expect(answer).toMatchObject({ subject: 'holdpoint.agent.bot.answers.mine', data: { status: 'ready' } })
    expect(await bot.call('prepare', refund(20), id)).toEqual(answer)
    const { items } = (await bot.call('list', { limit: 1 })).data
    expect(items).toMatchObject([{ actionId: answer.data.actionId }])
  })

  test('is refused with a code', async () => {
    const { actionId } = (await bot.plan(refund(200))).data
    expect((await bot.call('approval', { actionId, decision: 'approved' })).error.code).toBe('forbidden')
    expect((await bot.call('get', { actionId: 'nonsense' })).error.code).toBe('not_found')
    expect((await bot.call('get', {})).error.code).toBe('invalid_request')
    expect((await bot.call('get', { actionId }, 'not an id')).error.code).toBe('invalid_request')
    bot.connection.publish('holdpoint.agent.bot.calls.get.broken', '{')
    const answer = await bot.next(({ subject }) => subject.endsWith('.broken'))
    expect(answer).toMatchObject({ id: null, error: { code: 'malformed_json' } })
  })
})

describe('logging in', () => {
  test('a token that is bound to a tenant acts for that tenant alone', async () => {
    const acme = await plainAgent('bot', 'acme')
    const { actionId } = (await acme.plan(refund(200))).data
    await dana.resolveActionApproval(actionId, { decision: 'denied' })
    await acme.next(({ data }) => data?.actionId === actionId && data.status === 'denied')
    expect((await acme.call('list', {})).data.items).toMatchObject([{ actionId, tenant: 'acme' }])
    expect((await acme.plan(refund(20, { tenant: 'globex' }))).error.code).toBe('forbidden')
    const unbound = acme.publish(eventOf(refund(20)), 'holdpoint.agent.bot.events.action.planned')
    await expect(unbound).rejects.toThrow(/Permissions Violation/)
  })

  test("a wrong password, another's token or none is refused", async () => {
    for (const login of [{ user: 'bot', pass: 'wrong' }, { user: 'bot', pass: gate.token('agent', 'other') }, {}])
      await expect(connect({ servers: gate.natsUrl, ...login })).rejects.toThrow(/Authorization Violation/)
  })
})

test('an event that JetStream acknowledged outlives kill -9, and makes one action', async () => {
  const user = randomUUID()
  const events = Array.from({ length: 20 }, (_, index) => eventOf(refund(100 + index, { user })))
  await Promise.all(events.map((event) => bot.publish(event)))
  await gate.restart()
  await eventually(async () => (await actionsOf(user)).length >= events.length)
  const summaries = (await actionsOf(user)).map(({ summary }) => summary)
  expect(summaries.sort()).toEqual(events.map(({ data }) => `Refund ${data.input.amount} for A-1`))
})
