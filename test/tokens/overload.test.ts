import { setImmediate as nextTurn } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { connect as connectNats } from 'nats'
import { Session } from '../../dist/libs/client/session.js'
import { CallDesk } from '../../dist/libs/transport/call-desk.js'
import { overloaded } from '#transport'
import { configSource, eventually, TestGate } from '../support/gate.js'

const range = (length) => Array.from({ length }, (_, index) => index)

describe('the call desk', () => {
  /** Its handler answers nothing until the test does. */
  function openDesk() {
    const [started, replies] = [[], []]
    const bus = { publish: (_subject, json) => replies.push(...JSON.parse(json)) }
    const desk = new CallDesk(bus, (_operation, _sender, data) => data, undefined)
    const send = (agent, first, count, operation = 'prepare') => {
      const calls = range(count).map((index) => ({ id: `c${first + index}`, timeoutMs: 120_000 }))
      const message = {
        subject: `holdpoint.agent.${agent}.calls.${operation}.in`,
        data: Buffer.from(JSON.stringify(calls)),
      }
      desk.open(message, false, (batch) => started.push(...batch))
    }
    return { desk, send, started, replies }
  }

  test('starts all of 1,000 calls in flight without waiting for an answer, and refuses none', async () => {
    const { desk, send, started, replies } = openDesk()
    send('busy', 0, 1000)
    for (let turn = 0; turn < 4; turn++) await nextTurn()
    expect(started.map(({ id }) => id)).toEqual(range(1000).map((index) => `c${index}`))
    for (const call of started) call.answer('ok')
    await nextTurn()
    expect([desk.isIdle, replies.filter(({ data }) => data === 'ok').length]).toEqual([true, 1000])
  })

  test("starts another's call at once behind a backlog, and refuses only what is past the share", async () => {
    const { send, started, replies } = openDesk()
    for (const pack of range(20)) send('flood', pack * 1000, 1000)
    // Half of these are in hand already.
    send('flood', 19_500, 1000)
    send('polite', 0, 1)
    expect(started.at(-1).sender.name).toBe('polite')
    for (let turn = 0; turn < 100; turn++) await nextTurn()
    expect(started.length).toBeLessThan(1000)
    expect(replies.map(({ id, error }) => [id, error.code])).toEqual(
      range(500).map((index) => [`c${20_000 + index}`, 'overloaded']),
    )
  })

  test('keeps room for a newcomer when several floods have filled it', async () => {
    const { send, started, replies } = openDesk()
    for (const pack of range(17)) for (const agent of ['a', 'b', 'c']) send(agent, pack * 1000, 1000)
    send('polite', 0, 1)
    await nextTurn()
    expect(replies).toHaveLength(1000)
    expect(started.map(({ sender }) => sender.name)).toContain('polite')
  })

  test("lets long polls hold up none of their sender's other calls", async () => {
    const { send, started } = openDesk()
    for (const pack of range(3)) send('waiter', pack * 1000, 1000, 'get')
    send('waiter', 0, 1, 'list')
    await eventually(() => started.length === 3001)
    expect(started.at(-1).operation).toBe('list')
  })

  test('stops reading from a sender that heeds no refusal, and reads again once it has paused', async () => {
    const { send, replies } = openDesk()
    for (const pack of range(20)) send('flood', pack * 1000, 1000)
    const isAnswered = async () => {
      replies.length = 0
      send('flood', 20_000, 1000)
      await nextTurn()
      return replies.length > 0
    }
    let answered = 0
    while (answered < 5000 && (await isAnswered())) answered++
    expect(answered).toBeLessThan(5000)
    await eventually(isAnswered)
  })
})

test('the SDK repeats a refused call under its id, less and less often, and gives the refusal within its time', async () => {
  const sends = []
  const link = {
    send: (_operation, _request, id, timeoutMs) => (sends.push({ id, timeoutMs }), Promise.reject(overloaded)),
  }
  await expect(new Session(link, 1000).call('key', {})).rejects.toBe(overloaded)
  // Pauses of 50, 100, 200 and 400 ms are all that could fit.
  expect(sends.length).toBeLessThanOrEqual(5)

  sends.length = 0
  const easing = { send: (...call) => (sends.length < 2 ? link.send(...call) : Promise.resolve(call[2])) }
  const answeredId = await new Session(easing, 60_000).call('key', {})
  expect(sends.map(({ id }) => id)).toEqual([answeredId, answeredId])
})

describe('a real gate', () => {
  let gate
  beforeAll(async () => {
    // Until `ease` is called, a flood's calls each take a millisecond, so a flood outlasts a polite call on any machine.
    const prelude = `let isEased = false
const slowly = () => { for (const end = performance.now() + 1; !isEased && performance.now() < end; ); return true }`
    const rules = `[allow('flood', { when: slowly }), allow('ease', { when: () => (isEased = true) }), allow('work')]`
    const agents = '{ calls: {}, http: {}, events: {}, polite: {} }'
    gate = await TestGate.start(configSource(`{ agents: ${agents}, policy: { rules: ${rules} } }`, prelude))
  })
  afterAll(() => gate?.dispose())

  const request = (resource) => ({ tool: 'flood', input: {}, user: 'sam', resource })
  // Checks fill the sender's share. The calls after them would each leave an action.
  const packs = range(24).map((pack) => {
    const ids = range(1000).map((index) => `c${pack}-${index}`)
    const body = JSON.stringify(ids.map((id) => ({ id, timeoutMs: 120_000, data: request(id) })))
    return { operation: pack < 20 ? 'check' : 'prepare', ids, body }
  })
  async function logIn(user) {
    const connection = await connectNats({ servers: gate.natsUrl, user, pass: gate.token('agent', user) })
    gate.clients.push(connection)
    return connection
  }

  test('serves a polite agent during floods of calls, requests and events, and does nothing that it refuses', async () => {
    const polite = await Promise.all(
      ['nats', 'http'].map((link) => gate.connect('agent', 'polite', { link, timeoutMs: 30_000 })),
    )
    const [calls, events] = await Promise.all(['calls', 'events'].map(logIn))
    const refused = { calls: [], http: [] }
    calls.subscribe('holdpoint.agent.calls.answers.in', {
      callback: (_error, message) =>
        refused.calls.push(...message.json().flatMap(({ id, error }) => (error?.code === 'overloaded' ? [id] : []))),
    })

    for (const { operation, body } of packs) calls.publish(`holdpoint.agent.calls.calls.${operation}.in`, body)
    for (const id of range(300).map(String)) {
      const event = { specversion: '1.0', type: 'action.planned', source: 'flood', id, data: request(id) }
      events.publish('holdpoint.agent.events.events.action.planned', JSON.stringify(event))
    }
    const token = gate.token('agent', 'http')
    const requests = packs.map(async ({ operation, ids, body }) => {
      const response = await gate.http('POST', `/v1/calls/${operation}`, { token, body })
      if (response.status === 429) refused.http.push(...ids)
      return response
    })
    await eventually(() => refused.calls.length > 0 && refused.http.length > 0)
    const work = (agent) => agent.run({ tool: 'work', input: {}, user: 'sam' }, () => 'done')
    expect(await Promise.all(polite.map(work))).toEqual(['done', 'done'])
    await polite[0].run({ tool: 'ease', input: {}, user: 'sam' }, () => 'done')

    const statuses = (await Promise.all(requests)).map(
      ({ status, headers }) => `${status} ${headers.get('retry-after')}`,
    )
    expect(new Set(statuses)).toEqual(new Set(['200 null', '429 1']))
    const operator = await gate.connect('operator', 'ops', { timeoutMs: 60_000 })
    for (const agent of ['calls', 'http']) {
      // It is served again, and this call is behind the rest of its flood.
      await work(await gate.connect('agent', agent, { timeoutMs: 60_000 }))
      const planned = new Set()
      let cursor
      do {
        const page = await operator.listActions({ agent, cursor, limit: 500 })
        for (const { resource } of page.items) planned.add(resource)
        cursor = page.nextCursor
      } while (cursor)
      expect(refused[agent].filter((id) => planned.has(id))).toEqual([])
    }
  })
})
