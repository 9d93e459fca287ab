import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { allow, ask, deny } from '#holdpoint'
import { APPROVED, park, PATIENT, times, typesOf } from '../promises/helpers.js'
import { configSource, TestGate } from '../support/gate.js'
import { becomes, call, refusalOf } from './helpers.js'

const config = configSource(
  `{
  agents: { bot: {}, other: {}, watched: { observe: true } },
  approvers: { dana: { groups: ['finance'] }, omar: { groups: ['finance'] }, lee: {} },
  tools: {
    deploy: { input: z.object({ env: z.string().default('prod'), size: z.coerce.number().default(1) }) },
    hosted: { execute: () => 'ran' },
  },
  policy: {
    rules: [
      ...['user', 'tenant', 'agent'].map((per) => allow('per.' + per, { maxCalls: 1, per })),
      allow('spend', { budget: { limit: 100, amount } }),
      allow('tenths', { budget: { limit: 0.3, amount } }),
      allow('windowed', { maxCalls: 1, windowMs: 300 }),
      allow('odd', { budget: { limit: 100, amount: ({ input }) => (input.raw ?? Number(input.text)) } }),
      allow('wire', { budget: { limit: 100, amount }, approvers: ['finance'], quorum: 2 }),
      allow('deploy'),
      ask('review'),
      deny('erase'),
    ],
  },
}`,
  'const amount = ({ input }) => input.amount',
)

let gate, bot, other, watched, dana
beforeAll(async () => {
  gate = await TestGate.start(config)
  ;[bot, other, watched] = await Promise.all(
    ['bot', 'other', 'watched'].map((name) => gate.connect('agent', name, { link: 'http', ...PATIENT })),
  )
  dana = await gate.connect('approver', 'dana', { link: 'http' })
})
afterAll(() => gate?.dispose())

const [READY, PENDING] = ['ready', 'pending_approval']
const outcome = async (agent, ...request) => (await agent.prepareAction(call(...request))).status
const spend = (user, amount, more = {}) => outcome(bot, 'spend', { amount }, { user, ...more })

describe('budgets', () => {
  test.each([
    ['user', [READY, PENDING, READY, READY, PENDING]],
    ['tenant', [READY, PENDING, PENDING, READY, PENDING]],
    ['agent', [READY, PENDING, PENDING, PENDING, READY]],
  ])('count per %s', async (per, expected) => {
    const callers = [
      [bot, 'sam', 'a'],
      [bot, 'sam', 'a'],
      [bot, 'kim', 'a'],
      [bot, 'sam', 'b'],
      [other, 'sam', 'a'],
    ]
    const statuses = []
    for (const [agent, user, tenant] of callers) statuses.push(await outcome(agent, `per.${per}`, {}, { user, tenant }))
    expect(statuses).toEqual(expected)
  })

  test('are exact when many calls race, over both links', async () => {
    const agents = [bot, other, await gate.connect('agent', 'bot', PATIENT)]
    const statuses = await Promise.all(
      times(120, (n) => outcome(agents[n % 3], 'spend', { amount: 7 }, { user: 'racer' })),
    )
    expect(statuses.sort()).toEqual([...times(106, () => PENDING), ...times(14, () => READY)])
  })

  test('charge a repeated key once', async () => {
    expect(await Promise.all(times(5, () => spend('repeater', 60, { idempotencyKey: 'once' })))).toEqual(
      times(5, () => READY),
    )
    expect([await spend('repeater', 40), await spend('repeater', 1)]).toEqual([READY, PENDING])
  })

  test('are released when the action never runs, and not when its tool fails', async () => {
    const plan = async (more) =>
      (await bot.prepareAction(call('spend', { amount: 100 }, { user: 'fickle', ...more }))).actionId
    const cancelled = await plan()
    await bot.cancelAction(cancelled)
    const expired = await plan({ expiresInMs: 50 })
    await becomes(bot, expired, { status: 'expired' })
    for (const id of [cancelled, expired]) expect((await typesOf(bot, id)).at(-1)).toBe('budget.released')
    const fail = () => Promise.reject(new Error('Declined'))
    await expect(bot.run(call('spend', { amount: 100 }, { user: 'fickle' }), fail)).rejects.toThrow('Declined')
    expect(await spend('fickle', 1)).toBe(PENDING)
  })

  test('do not drift', async () => {
    const statuses = []
    for (const amount of [0.1, 0.1, 0.1, 1e-9]) statuses.push(await outcome(bot, 'tenths', { amount }))
    expect(statuses).toEqual([READY, READY, READY, PENDING])
  })

  test('forget what has left the window', async () => {
    const { actionId } = await bot.prepareAction(call('windowed'))
    const { at, data } = (await bot.receipts({ actionId })).items.find(({ type }) => type === 'budget.reserved')
    const until = Date.parse(data.charges[0].until)
    expect(until - Date.parse(at)).toBeGreaterThanOrEqual(300)
    await new Promise((resolve) => setTimeout(resolve, until - Date.now() + 10))
    expect(await outcome(bot, 'windowed')).toBe(READY)
  })

  test.each([{ raw: -1 }, { raw: '5' }, { raw: [] }, { text: 'Infinity' }, { text: 'many' }])(
    'deny the amount %j',
    async (input) => {
      expect(await bot.prepareAction(call('odd', input))).toMatchObject({
        status: 'denied',
        code: 'policy_failed',
        reason: expect.stringMatching(/negative, or not a finite/),
      })
    },
  )

  test("keep their quorum against an approver's edit and a sub-agent's ask", async () => {
    const terms = { status: PENDING, approval: { approvers: ['finance'], quorum: 2 } }
    const edited = await park(bot, call('wire', { amount: 5000 }))
    expect(await dana.resolveActionApproval(edited, { ...APPROVED, input: { amount: 5001 } })).toMatchObject(terms)
    const asked = await park(bot.delegate('eager', { policy: [ask('*')] }), call('wire', { amount: 5000 }))
    expect(await dana.resolveActionApproval(asked, APPROVED)).toMatchObject(terms)
  })

  test('are the same after the read model is deleted', async () => {
    await bot.cancelAction((await bot.prepareAction(call('spend', { amount: 2 }, { user: 'racer' }))).actionId)
    await gate.signal(gate.process, 'SIGTERM')
    rmSync(join(gate.data, 'postgres'), { recursive: true })
    await gate.start()
    expect([await spend('racer', 2.01), await spend('racer', 2), await spend('racer', 0.01)]).toEqual([
      PENDING,
      READY,
      PENDING,
    ])
  })
})

describe('a sub-agent', () => {
  test.each([
    ['allow', allow, [READY, PENDING, 'denied']],
    ['ask', ask, [PENDING, PENDING, 'denied']],
    ['deny', deny, ['denied', 'denied', 'denied']],
  ])('that says %s can only narrow, and so can its own sub-agent', async (_effect, rule, expected) => {
    const child = bot.delegate('child', { policy: [rule('*')] })
    for (const agent of [child, child.delegate('grandchild', { policy: [allow('*')] })])
      expect(await Promise.all(['deploy', 'review', 'erase'].map((tool) => outcome(agent, tool)))).toEqual(expected)
  })

  test("judges the schema's output, and is denied what no rule of its own matches", async () => {
    const child = bot.delegate('child', {
      policy: [allow('deploy', { when: ({ input }) => input.env !== 'prod' && input.size === 2 })],
    })
    const inputs = [{ size: 2 }, { env: 'test', size: '2' }]
    expect(await Promise.all(inputs.map((input) => outcome(child, 'deploy', input)))).toEqual(['denied', READY])
  })

  test('is denied when its rule throws', async () => {
    expect(
      await outcome(bot.delegate('child', { policy: [allow('*', { when: ({ input }) => input.a.b })] }), 'deploy'),
    ).toBe('denied')
  })

  test('sends the input as it was when it was called, as its parent does', async () => {
    for (const agent of [
      bot,
      bot.delegate('child', { policy: [allow('*', { when: ({ input }) => input.env === 'test' })] }),
    ]) {
      const input = { env: 'test' }
      const preparing = agent.prepareAction(call('deploy', input))
      input.env = 'prod'
      expect(await agent.continueAction((await preparing).actionId, ({ input }) => input.env)).toBe('test')
    }
  })

  test('is named on the receipt and to approvers', async () => {
    const actionId = await park(bot.delegate('planner', { policy: [ask('*')] }).delegate('coder'), call('deploy'))
    expect((await dana.getAction(actionId)).chain).toEqual(['bot', 'planner', 'coder'])
    expect((await bot.receipts({ actionId })).items[0].data).toMatchObject({
      delegates: ['planner', 'coder'],
      askedBy: 'planner',
    })
  })

  test.each([
    [[deny('*')]],
    [{ rules: [deny('*')] }],
    [{ policy: null }],
    [{ policy: { fallback: 'deny' } }],
    [{ policy: [allow('*', { maxCalls: 1 })] }],
  ])('is refused with options that would not limit it (%#)', (options) => {
    expect(() => bot.delegate('child', options)).toThrow(expect.objectContaining({ code: 'usage' }))
  })
})

describe('observe mode', () => {
  test('lets a denied call run, and marks each receipt', async () => {
    const actionId = await watched.run(call('erase'), ({ actionId }) => actionId)
    expect(await watched.getAction(actionId)).toMatchObject({
      status: 'succeeded',
      observed: { effect: 'deny', rule: 11 },
    })
    expect((await watched.receipts({ actionId })).items.map(({ data }) => data.observed)).toEqual(times(6, () => true))
  })

  test('is for that agent alone, and lends it no hosted tool', async () => {
    expect(await outcome(bot, 'erase')).toBe('denied')
    expect(await refusalOf(watched.runHosted(call('hosted')))).toMatchObject({ code: 'policy_denied' })
  })

  test('is refused in production', async () => {
    writeFileSync(join(gate.folder, 'production.ts'), config.replace('agents:', 'production: true, agents:'))
    const { code, stdout } = await gate.cli(['policy', 'check', '--config', 'production.ts'])
    expect([code, stdout]).toEqual([1, expect.stringMatching(/agents\.watched\.observe.*refused in production/)])
  })

  test('gives a draft that loads, bounds every number and holds no observed text', async () => {
    const awkward = 'a"b`${c}\\'
    const seen = [
      {
        amount: 1234.56,
        note: 'private',
        to: { iban: 'private', fee: 3 },
        tags: ['private'],
        'private@example.com': 1,
      },
      { amount: 10, note: null, tip: 5 },
    ]
    for (const input of seen) await watched.prepareAction(call('pay', input))
    for (const tool of [awkward, '*', '__proto__'])
      await watched.prepareAction(call(tool, JSON.parse('{"__proto__":1}')))
    const { stdout } = await gate.cli(['policy', 'suggest'])
    expect(stdout).not.toMatch(/private|1234|__proto__/)

    const tests = [
      ...seen.map((input) => ['pay', input, 'allow']),
      ['pay', { ...seen[1], amount: 1301 }, 'ask'],
      ['pay', { ...seen[1], tip: 9000 }, 'ask'],
      ['pay', { ...seen[1], to: { fee: 9000 } }, 'ask'],
      ['pay', { ...seen[1], amount: '10' }, 'invalid'],
      [awkward, {}, 'allow'],
      ['unseen', {}, 'deny'],
    ].map(([tool, input, expect]) => ({ tool, input, expect }))
    writeFileSync(
      join(gate.folder, 'draft.ts'),
      stdout.replace('policy: {', () => `policy: { tests: ${JSON.stringify(tests)},`),
    )
    expect(await gate.cli(['policy', 'test', '--config', 'draft.ts'])).toMatchObject({
      stderr: '',
      stdout: expect.stringContaining('8 passed, 0 failed'),
    })
  })
})
