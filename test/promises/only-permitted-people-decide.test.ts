import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { connect as connectToNats } from 'nats'
import { connect } from '#holdpoint'
import { Tokens } from '#keys'
import { callSubject, readClaims } from '#protocol'
import { configSource, TestGate } from '../support/gate.js'
import { APPROVED, park, parkApproved, statusOf } from './helpers.js'

const config = configSource(`{
  agents: { bot: {}, other: { users: ['kim'] } },
  approvers: {
    dana: { email: 'dana@example.com', groups: ['finance'] },
    omar: { groups: ['finance'] },
    ada: { groups: ['finance'], tenants: ['acme'] },
    lee: { groups: ['legal'] },
  },
  policy: { rules: [
    ask('pay', { approvers: ['finance'] }),
    ask('wire', { approvers: ['finance'], quorum: 2 }),
    ask('confirm', { approvers: ['requester'] }),
  ] },
}`)
const pay = (more = {}) => ({ tool: 'pay', input: { amount: 200 }, user: 'sam', ...more })
const codeOf = (call) => call.then(() => 'accepted').catch((error) => error.code)

let gate
beforeAll(async () => void (gate = await TestGate.start(config)))
afterAll(() => gate?.dispose())

describe.each(['nats', 'http'])('over %s', (link) => {
  const as = (role, name, tenant?) => gate.connect(role, name, { link, tenant })
  const vote = async (actionId, who, more = {}) =>
    codeOf((await as(...who)).resolveActionApproval(actionId, { ...APPROVED, ...more }))
  let bot
  beforeAll(async () => void (bot = await as('agent', 'bot')))

  test('no other role, and no approver who was not asked, can decide', async () => {
    const actionId = await park(bot, pay())
    const strangers = [
      ['agent', 'bot'],
      ['auditor', 'dana'],
      ['operator', 'dana'],
      ['approver', 'lee'],
    ]
    for (const who of strangers) {
      for (const more of [{}, { decision: 'denied' }, { approver: 'dana' }])
        expect([who, await vote(actionId, who, more)]).toEqual([who, 'forbidden'])
    }
    expect(await bot.getAction(actionId)).toMatchObject({ status: 'pending_approval', approval: { votes: [] } })
  })

  test('only an agent can run an action, and an auditor can change nothing', async () => {
    const actionId = await parkApproved(bot, await as('approver', 'dana'), pay())
    for (const who of [
      ['approver', 'dana'],
      ['auditor', 'bot'],
      ['operator', 'bot'],
      ['relay', 'bot'],
    ]) {
      const client = await as(...who)
      const calls = [
        client.resumeAction(actionId),
        client.continueAction(actionId, () => {}),
        client.prepareAction(pay()),
      ]
      expect(await Promise.all(calls.map(codeOf))).toEqual(['forbidden', 'forbidden', 'forbidden'])
    }
    expect(await codeOf((await as('auditor', 'audit')).cancelAction(actionId))).toBe('forbidden')
    expect(await statusOf(bot, actionId)).toBe('approved')
  })

  test('a relay speaks only for someone who may decide, and the receipt names both', async () => {
    const actionId = await park(bot, pay())
    const relay = ['relay', 'dashboard']
    expect(await vote(actionId, relay, { approver: 'lee' })).toBe('forbidden')
    expect(await vote(actionId, relay, { approver: 'finance' })).toBe('forbidden')
    expect(await vote(actionId, relay, { approver: 'dana', via: 'web' })).toBe('accepted')
    const { items } = await bot.receipts({ actionId })
    expect(items.at(-1).data).toMatchObject({ approver: 'dana', via: 'web', relay: 'dashboard' })
  })

  test.each(['dana', 'Dana@Example.com'])('the requester %s cannot approve unless the rule says so', async (user) => {
    const actionId = await park(bot, pay({ user }))
    expect(await vote(actionId, ['approver', 'dana'])).toBe('forbidden')
    expect(await vote(actionId, ['relay', 'dashboard'], { approver: 'dana' })).toBe('forbidden')
    expect(await vote(actionId, ['approver', 'omar'])).toBe('accepted')

    const own = await park(bot, pay({ tool: 'confirm', user }))
    expect(await vote(own, ['approver', 'omar'])).toBe('forbidden')
    expect(await vote(own, ['approver', 'dana'])).toBe('accepted')
  })

  test('one person counts once towards a quorum, whatever tokens and channels they use', async () => {
    const actionId = await park(bot, pay({ tool: 'wire' }))
    for (const who of [
      ['approver', 'dana'],
      ['approver', 'dana'],
    ])
      await vote(actionId, who)
    await vote(actionId, ['relay', 'dashboard'], { approver: 'dana' })
    expect(await statusOf(bot, actionId)).toBe('pending_approval')
    await vote(actionId, ['approver', 'omar'])
    expect(await statusOf(bot, actionId)).toBe('approved')
  })

  async function expectHidden(stranger, request) {
    const actionId = await parkApproved(bot, await as('approver', 'dana'), request)
    const { capability } = await bot.resumeAction(actionId)
    const calls = [
      stranger.getAction(actionId),
      stranger.receipts({ actionId }),
      stranger.resumeAction(actionId),
      stranger.cancelAction(actionId),
      stranger.continueAction(actionId, () => {}),
    ]
    expect(new Set(await Promise.all(calls.map(codeOf)))).toEqual(new Set(['not_found']))
    expect(await codeOf(stranger.executeCapability(capability, undefined, () => {}))).toBe('capability_invalid')
    for (const filter of [{}, { agent: 'bot', tenant: request.tenant }])
      expect((await stranger.listActions(filter)).items.map((action) => action.actionId)).not.toContain(actionId)
    expect(await statusOf(bot, actionId)).toBe('capability_issued')
    return actionId
  }

  test('an agent can neither see nor touch another’s action, even with its capability or its key', async () => {
    const other = await as('agent', 'other')
    const request = pay({ user: 'kim', idempotencyKey: `shared-${link}` })
    const actionId = await expectHidden(other, request)
    expect(await park(other, request)).not.toBe(actionId)
    expect(await codeOf(other.prepareAction(pay()))).toBe('forbidden')
  })

  test('a token that is bound to a tenant stays inside it', async () => {
    const bound = await as('agent', 'bot', 'acme')
    await expectHidden(bound, pay({ tenant: 'globex' }))
    await expectHidden(bound, pay())
    expect(await codeOf(bound.prepareAction(pay({ tenant: 'globex' })))).toBe('forbidden')

    const [inside, outside] = [await park(bound, pay()), await park(bot, pay({ tenant: 'globex' }))]
    expect(await vote(outside, ['approver', 'dana', 'acme'])).toBe('forbidden')
    expect(await vote(outside, ['approver', 'ada'])).toBe('forbidden')
    expect(await codeOf((await as('operator', 'ops', 'acme')).cancelAction(outside))).toBe('not_found')
    expect(await vote(inside, ['approver', 'ada', 'acme'])).toBe('accepted')
  })

  test('a token from another gate, or for someone who is not configured, is refused', async () => {
    const url = link === 'nats' ? gate.natsUrl : gate.url
    const foreign = new Tokens('another gate').issue({ role: 'approver', name: 'dana' })
    for (const token of [foreign, gate.token('approver', 'nobody')])
      expect(await codeOf(connect({ url, token }))).toBe('unauthenticated')
  })
})

describe('a plain NATS client with an agent’s token', () => {
  async function login(token, user = 'bot') {
    const client = await connectToNats({ servers: gate.natsUrl, user, pass: token, inboxPrefix: `_INBOX_${user}` })
    gate.clients.push(client)
    return client
  }

  /** What the server refuses, as `publish SUBJECT` or `subscription SUBJECT`. */
  async function refusals(token, wishes) {
    const client = await login(token)
    const refused = []
    const listening = (async () => {
      for await (const { permissionContext: context } of client.status()) {
        if (context) refused.push(`${context.operation} ${context.subject}`)
        if (context?.subject === 'last') return
      }
    })()
    for (const [operation, subject] of wishes.map((wish) => wish.split(' '))) {
      if (operation === 'publish') client.publish(subject, '[]')
      else client.subscribe(subject, { callback: () => {} })
    }
    client.publish('last')
    await listening
    return refused.slice(0, -1)
  }

  test('may speak and listen under its own name only', async () => {
    const token = gate.token('agent', 'bot')
    const own = ['publish holdpoint.agent.bot.calls.list.me', 'subscription holdpoint.agent.bot.answers.>']
    const others = [
      'publish holdpoint.approver.dana.calls.approval.me',
      'publish holdpoint.agent.other.calls.list.me',
      'publish holdpoint.agent.other.events.action.planned',
      'publish holdpoint.agent.bot.answers.me',
      'publish holdpoint.service.policy.calls.ledger-main.me',
      'publish holdpoint.log.main',
      'publish $JS.API.STREAM.NAMES',
      'subscription holdpoint.agent.other.answers.>',
      'subscription holdpoint.>',
      'subscription _INBOX_other.>',
    ]
    expect(await refusals(token, [...own, ...others])).toEqual(others)
  })

  test('cannot leave out or change the tenant that the token is bound to', async () => {
    const token = gate.token('agent', 'bot', 'acme')
    const list = (changes) => `publish ${callSubject({ ...readClaims(token), ...changes }, 'list', 'me')}`
    const others = [
      list({ tenant: 'globex' }),
      list({ tenant: undefined }),
      list({ tokenId: undefined }),
      'publish holdpoint.agent.bot.events.action.planned',
      'subscription holdpoint.agent.bot.answers.>',
    ]
    expect(await refusals(token, [list({}), ...others])).toEqual(others)
  })

  test('cannot log in under another name, nor without the token', async () => {
    expect(await codeOf(login(gate.token('agent', 'bot'), 'other'))).toBe('AUTHORIZATION_VIOLATION')
    expect(await codeOf(connectToNats({ servers: gate.natsUrl }))).toBe('AUTHORIZATION_VIOLATION')
  })
})
