import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import express from 'express'
import { Webhook } from 'standardwebhooks'
import { APPROVED, park, parkApproved, PATIENT, statusOf, times, typesOf } from '../promises/helpers.js'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { becomes, call, listen, recorder, refusalOf } from './helpers.js'

const secret = `whsec_${Buffer.alloc(32, 7).toString('base64')}`
const routes = ['raw', 'parsed', 'buffered']
const agents = {}
const ran = []
const ended = []
const results = []
let gate, hook, site, dana
/** What the plain receiver answers, by the action's user. It hangs for `hung`. */
const answers = { hung: undefined, gone: [410], odd: [302, '<html>', { location: '/moved' }] }
let pause

const tools = {
  pay: async (input, { actionId, context }) => (ran.push({ actionId, input, context }), await pause, 'paid'),
}
const runsOf = (actionId) => ran.filter((run) => run.actionId === actionId)
const wakeUpsOf = (actionId) => hook.requests.filter(({ body }) => body.includes(actionId))

beforeAll(async () => {
  hook = await recorder(({ body }) => {
    const { user } = JSON.parse(body).data
    return user in answers ? answers[user] : [204]
  })
  const app = express()
  site = await listen(app)
  const callbacks = [['bot', hook.url], ['stuck', hook.url], ...routes.map((name) => [name, `${site.url}/${name}`])]
  gate = await TestGate.start(
    configSource(`{
  agents: { pool: {}, other: {}, ...${JSON.stringify(Object.fromEntries(callbacks.map(([name, url]) => [name, { callback: { url, secret } }])))} },
  approvers: { dana: {} },
  tools: { blind: { reviewCopy: false }, brief: { executionTtlMs: 1000 }, broken: { execute: ({ input }) => { throw new Error(input.card) } } },
  policy: { rules: [allow('read'), allow('broken'), ask('*')] },
  denialCooldownMs: 0,
}`),
  )
  const overHttp = { link: 'http', ...PATIENT }
  for (const name of ['bot', 'stuck', 'pool', 'other', ...routes])
    agents[name] = await gate.connect('agent', name, overHttp)
  dana = await gate.connect('approver', 'dana', overHttp)
  const options = {
    onEnded: (action) => ended.push(action),
    onResult: (result, { context }) => results.push([result, context]),
  }
  app.post(
    '/raw',
    agents.raw.handler({ ...tools, brief: (...given) => (tools.pay(...given), new Promise(() => {})) }, options),
  )
  app.post('/parsed', express.json(), agents.parsed.handler(tools, options))
  app.post('/buffered', express.raw({ type: '*/*' }), agents.buffered.handler(tools, { secret, ...options }))
})
afterAll(() => (hook.close(), site.close(), gate?.dispose()))

describe('the callback', () => {
  test('is a Standard Webhooks message, sent at the decision and at the end, with no input or context', async () => {
    const { bot } = agents
    const unwoken = await bot.run(call('read'), ({ actionId }) => actionId)
    const actionId = await parkApproved(bot, dana, call('pay', { card: 'private' }, { context: 'private' }))
    await becomes(bot, actionId, { callback: { status: 'sent' } })
    await bot.continueAction(actionId, () => {})
    await eventually(() => wakeUpsOf(actionId).length === 2)
    expect(
      wakeUpsOf(actionId).map(({ body, headers }) => new Webhook(secret).verify(body, headers, { jsonParse: true })),
    ).toMatchObject([
      { type: 'action.approved', data: { actionId, tool: 'pay', user: 'sam' } },
      { type: 'action.succeeded', data: { actionId } },
    ])
    expect(JSON.stringify(wakeUpsOf(actionId))).not.toContain('private')
    expect(wakeUpsOf(unwoken)).toEqual([])
  })

  test("does not carry a hosted tool's error, which may quote the input", async () => {
    const { actionId, reason } = await refusalOf(agents.bot.runHosted(call('broken', { card: 'private' })))
    const { body } = await eventually(() => wakeUpsOf(actionId).find(({ body }) => body.includes('action.failed')))
    expect([reason, body.includes('private')]).toEqual(['private', false])
  })

  test('is given up at a 410, is retried after nonsense, and holds up nothing when it hangs', async () => {
    const { bot, stuck } = agents
    const hung = await Promise.all(times(20, () => parkApproved(stuck, dana, call('pay', {}, { user: 'hung' }))))
    await eventually(() => hung.every((id) => wakeUpsOf(id).length > 0))
    const [gone, odd, sound] = await Promise.all(
      ['gone', 'odd', 'sam'].map((user) => parkApproved(bot, dana, call('pay', {}, { user }))),
    )
    await becomes(bot, sound, { callback: { status: 'sent' } })
    expect(
      (await becomes(bot, gone, { status: 'approved', callback: { code: 'http_410' } })).callback.dueAt,
    ).toBeUndefined()
    await bot.cancelAction(gone)
    await eventually(() => wakeUpsOf(odd).length >= 2)
    await becomes(bot, odd, { status: 'approved', callback: { status: 'failed', code: 'http_302' } })
    expect(wakeUpsOf(gone)).toHaveLength(1)
    expect(hook.requests.map(({ path }) => path)).not.toContain('/moved')
  })
})

describe('the handler', () => {
  test.each(routes)('in Express, with a %s body, continues the action with its context', async (route) => {
    const context = { thread: `${route} é\u2028` }
    const actionId = await parkApproved(agents[route], dana, call('pay', { n: 1 }, { context, resource: 'é "1"' }))
    await eventually(() => ended.find((action) => action.actionId === actionId && action.status === 'succeeded'))
    expect(runsOf(actionId)).toEqual([{ actionId, input: { n: 1 }, context }])
    expect(results).toContainEqual(['paid', context])
  })

  test('hears of a denial, with the reason and the context', async () => {
    const actionId = await park(agents.raw, call('pay', {}, { context: 7 }))
    await dana.resolveActionApproval(actionId, { decision: 'denied', reason: 'Use staging' })
    const action = await eventually(() => ended.find((action) => action.actionId === actionId))
    expect([action, runsOf(actionId)]).toMatchObject([{ status: 'denied', reason: 'Use staging', context: 7 }, []])
  })

  function wakeUp(actionId, { key = secret, ageMs = 0, tool = 'pay', padding = '' } = {}) {
    const body = JSON.stringify({ type: 'action.approved', data: { actionId, status: 'approved', tool } })
    const at = new Date(Date.now() - ageMs)
    const headers = {
      'webhook-id': 'id',
      'webhook-timestamp': String(Math.floor(at.getTime() / 1000)),
      'webhook-signature': new Webhook(key).sign('id', at, body),
    }
    return new Request(site.url, { method: 'POST', headers, body: body + padding })
  }

  test('in fetch style, refuses what is forged or stale, and runs repeats once', async () => {
    const handle = agents.bot.handler(tools)
    const statusFor = async (...message) => (await handle(wakeUp(...message))).status
    const actionId = await parkApproved(agents.bot, dana, call('pay', {}, { context: 'mine' }))
    expect(await statusFor(actionId, { key: `whsec_${'A'.repeat(32)}` })).toBe(401)
    expect(await statusFor(actionId, { ageMs: 600_000 })).toBe(401)
    expect(await statusFor(actionId, { padding: ' ' })).toBe(401)
    expect(await statusFor(actionId, { padding: ' '.repeat(70_000) })).toBe(413)
    expect(await statusFor(actionId, { tool: 'constructor' })).toBe(422)
    expect((await handle(new Request(site.url))).status).toBe(401)
    expect(runsOf(actionId)).toEqual([])
    expect(await Promise.all(times(5, () => statusFor(actionId)))).toEqual(times(5, () => 200))
    expect(runsOf(actionId)).toMatchObject([{ context: 'mine' }])
  })

  test('runs nothing on a well-signed claim of an approval that was never given', async () => {
    const actionId = await park(agents.bot, call('pay'))
    await agents.bot.handler(tools)(wakeUp(actionId))
    expect([runsOf(actionId), await statusOf(dana, actionId)]).toEqual([[], 'pending_approval'])
  })

  test('says once that it has no input for a tool, and does not ask to be called again', async () => {
    const errors = []
    const actionId = await parkApproved(agents.bot, dana, call('blind'))
    const handle = agents.bot.handler({ blind: tools.pay }, { onError: ({ code }) => errors.push(code) })
    expect([(await handle(wakeUp(actionId, { tool: 'blind' }))).status, errors]).toEqual([200, ['input_required']])
  })

  test('refuses a secret that cannot be one', () => {
    expect(() => agents.bot.handler(tools, { secret: '' })).toThrow(/callback.secret/)
  })

  test('whose tool never reports leaves the action unknown, and does not run it again', async () => {
    const actionId = await parkApproved(agents.raw, dana, call('brief'))
    // The gate is still waiting for the first call's answer, so this one stands for its retry.
    await becomes(dana, actionId, { status: 'unknown' })
    expect((await agents.raw.handler({ brief: tools.pay })(wakeUp(actionId, { tool: 'brief' }))).status).toBe(200)
    expect(runsOf(actionId)).toHaveLength(1)
  })
})

describe('serve', () => {
  test.each(['nats', 'http'])(
    'over %s, two workers share a backlog and what follows, each action once',
    async (link) => {
      const { pool, other } = agents
      const approve = (count) =>
        Promise.all(times(count, (n) => parkApproved(pool, dana, call(link, { n }, { context: n }))))
      const untouched = [
        await park(pool, call(link)),
        await parkApproved(other, dana, call(link)),
        await parkApproved(pool, dana, call('else')),
      ]
      const backlog = await approve(20)
      const [taken, errors] = [[], []]
      const { promise: released, release } = latch()
      const workers = await Promise.all(
        times(2, async (worker) => {
          const tool = ({ n }, { actionId, context }) => (
            taken.push({ worker, actionId, isOwn: n === context }),
            released
          )
          return (await gate.connect('agent', 'pool', { link })).serve(
            { [link]: tool },
            { concurrency: 3, onError: (error) => errors.push(error) },
          )
        }),
      )
      await eventually(() => taken.length >= 6)
      expect(taken.map(({ worker }) => worker).sort()).toEqual([0, 0, 0, 1, 1, 1])
      release()
      const ids = [...backlog, ...(await approve(5))]
      for (const id of ids) await becomes(pool, id, { status: 'succeeded' })
      await Promise.all(workers.map((worker) => worker.stop()))
      expect(taken.map(({ actionId }) => actionId).sort()).toEqual(ids.sort())
      expect([errors, taken.every(({ isOwn }) => isOwn)]).toEqual([[], true])
      expect(await Promise.all(untouched.map((id) => statusOf(dana, id)))).toEqual([
        'pending_approval',
        'approved',
        'approved',
      ])
    },
  )

  test('goes on after a tool throws', async () => {
    const errors = []
    const ids = await Promise.all(times(2, () => parkApproved(agents.pool, dana, call('flaky'))))
    const flaky = () => Promise.reject(new Error('No'))
    const worker = agents.pool.serve({ flaky }, { concurrency: 1, onError: (error, id) => errors.push(id) })
    for (const id of ids) await becomes(dana, id, { status: 'failed' })
    await worker.stop()
    expect(errors.sort()).toEqual(ids.sort())
  })

  test('refuses to serve nothing', () => {
    expect(() => agents.pool.serve({})).toThrow(/at least one tool/)
  })
})

function latch() {
  let release
  return { promise: new Promise((resolve) => (release = resolve)), release }
}

test('a gate that is killed before or during a wake-up still wakes the agent, and the tool runs once', async () => {
  const { bot, parsed, buffered } = agents
  answers.down = [500]
  const failing = await parkApproved(bot, dana, call('pay', {}, { user: 'down' }))
  await becomes(bot, failing, { callback: { code: 'http_500' } })
  const { promise, release } = latch()
  pause = promise
  const running = await parkApproved(parsed, dana, call('pay'))
  await eventually(() => runsOf(running).length)
  const decided = await park(buffered, call('pay'))
  await dana.resolveActionApproval(decided, APPROVED)
  await gate.kill()
  delete answers.down
  release()
  await gate.start()

  await becomes(bot, failing, { callback: { status: 'sent' } })
  expect(new Set(wakeUpsOf(failing).map(({ headers }) => headers['webhook-id'])).size).toBe(1)
  for (const id of [running, decided]) {
    await eventually(() => ended.find(({ actionId, status }) => actionId === id && status === 'succeeded'))
    expect(runsOf(id)).toHaveLength(1)
    expect((await typesOf(dana, id)).filter((type) => type === 'execution.started')).toHaveLength(1)
  }
})
