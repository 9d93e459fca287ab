import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { eventually, TestGate } from '../support/gate.js'
import { TestCiba } from '../support/oidc-ciba.js'
import { TestSmtp } from '../support/smtp.js'
import { channelConfig, deliveryOf, FROM } from './email-helpers.js'

const rules = `
  ask('run', { approvers: ['requester'], notify: [{ via: 'ciba' }] }),
  ask('both', { approvers: ['requester'] }),
  ask('nag', { approvers: ['requester'], notify: [{ via: 'ciba' }], remindAfterMs: 100 }),
  ask('pay', { approvers: ['finance'], quorum: 2, notify: [{ via: 'ciba', to: ['finance', 'requester'] }] })`

let auth0, smtp, gate, agent
const configWith = (more) =>
  channelConfig(`ciba: ${auth0.settings(more)}, email: ${JSON.stringify({ url: smtp.url, from: FROM })}`, rules)
const plan = async (user, tool = 'run', input = {}) => (await agent.prepareAction({ tool, user, input })).actionId
const delivery = (actionId, wanted) => deliveryOf(agent, actionId, wanted)
const becomes = (actionId, status) =>
  eventually(() => agent.getAction(actionId).then((action) => action.status === status && action))

async function pushTo(user, tool?, input?) {
  const actionId = await plan(user, tool, input)
  return { actionId, push: await auth0.pushAbout(actionId) }
}

async function expectGivenUp(actionId, code) {
  await delivery(actionId, { status: 'failed', code, dueAt: undefined })
  expect(await agent.getAction(actionId)).toMatchObject({ status: 'pending_approval', approval: { votes: [] } })
}

/** Answers the next poll of a push in the provider's place. */
function answerPoll(push, status, error, retryAfter?) {
  return new Promise((resolve) => {
    push.onPoll = (context) => {
      Object.assign(context, { status, body: { error } })
      if (retryAfter) context.set('retry-after', String(retryAfter))
      push.onPoll = undefined
      resolve(Date.now())
    }
  })
}

beforeAll(async () => {
  ;[auth0, smtp] = await Promise.all([TestCiba.start(), TestSmtp.start()])
  gate = await TestGate.start(configWith({ pushTtlMs: 60_000 }))
  agent = await gate.connect('agent', 'bot', { link: 'http' })
})
afterAll(() => Promise.all([gate?.dispose(), auth0?.stop(), smtp?.stop()]))

describe('a push', () => {
  test.concurrent('shows the masked arguments, is bound to the action, and its approval counts', async () => {
    const { actionId, push } = await pushTo('u-yes', 'run', { title: 'Rotate keys', pin: '90210x' })
    const { approvalId, inputHash } = await agent.getAction(actionId)
    expect(push.params.binding_message).toMatch(/^run#[0-9a-f]{12}$/)
    expect(push.details).toMatchObject([
      {
        instruction: 'Approve run: Rotate keys',
        properties: {
          requester: { value: 'bot, for u-yes' },
          binding: { value: `${actionId} ${approvalId} ${inputHash}` },
        },
      },
    ])
    expect(Object.values(push.details[0].properties)).toContainEqual(
      expect.objectContaining({ display: true, name: 'Argument pin', value: '[masked]' }),
    )
    await auth0.approve(push)
    expect((await becomes(actionId, 'approved')).approval.votes).toMatchObject([{ approver: 'u-yes', via: 'ciba' }])
  })

  test.concurrent('that is refused denies the action', async () => {
    const { actionId, push } = await pushTo('u-no')
    await auth0.deny(push)
    expect(await becomes(actionId, 'denied')).toMatchObject({ by: 'u-no' })
  })

  const forge = (context) => {
    if (context.body.id_token) context.body.id_token = context.body.id_token.replace(/[^.]+$/, 'A'.repeat(342))
  }
  const claiming = (claims) => (push) =>
    void (push.onPoll = ({ body }) => void (body.id_token &&= auth0.resigned(body.id_token, claims)))
  test.concurrent.each([
    ['for another person', 'wrong_person', claiming({ sub: 'auth0|dana' })],
    ['with a bad signature', 'token_invalid', (push) => void (push.onPoll = forge)],
    ['without an ID token', 'token_invalid', (push) => void (push.onPoll = ({ body }) => delete body.id_token)],
    ['by another issuer', 'token_invalid', claiming({ iss: 'https://other.example.com/' })],
    ['for another client', 'token_invalid', claiming({ aud: 'other' })],
    [
      'with other details',
      'details_changed',
      ({ details }) => ({ rar: [{ ...details[0], instruction: 'Approve a lunch' }] }),
    ],
    [
      'with no details',
      'details_changed',
      (push) => void (push.onPoll = ({ body }) => delete body.authorization_details),
    ],
  ])('answered %s decides nothing', async (name, code, tamper) => {
    const { actionId, push } = await pushTo(`u-${name.replaceAll(' ', '-')}`)
    await auth0.approve(push, tamper(push))
    await expectGivenUp(actionId, code)
  })

  test.concurrent('outlasts a failed poll, and a refused login is no denial', async () => {
    const { actionId, push } = await pushTo('u-flaky')
    await answerPoll(push, 502, 'server_error')
    await answerPoll(push, 401, 'access_denied')
    await auth0.approve(push)
    await becomes(actionId, 'approved')
  })

  test.concurrent('is not sent to someone whom the directory or the provider cannot reach', async () => {
    await expectGivenUp(await plan('u-ghost'), 'no_address')
    await expectGivenUp(await plan('u-nobody'), 'unknown_recipient')
  })

  test.concurrent('is polled only when due, however often the agent resumes', async () => {
    const { actionId, push } = await pushTo('u-eager')
    await eventually(
      async () => (await agent.resumeAction(actionId)).status === 'pending_approval' && push.polls.length >= 3,
    )
    const times = [push.at, ...push.polls]
    expect(Math.min(...push.polls.map((at, index) => at - times[index]))).toBeGreaterThanOrEqual(1000)
  })

  test.concurrent(
    "case 11: the requester's own approval is refused, and one person on two channels counts once",
    async () => {
      const actionId = await plan('u-boss', 'pay')
      await auth0.approve(await auth0.pushAbout(actionId, 'u-boss'))
      await delivery(actionId, { to: 'u-boss', code: 'forbidden' })
      await auth0.approve(await auth0.pushAbout(actionId, 'auth0|dana'))
      await eventually(async () => (await agent.getAction(actionId)).approval.votes.length)
      const dana = await gate.connect('approver', 'dana', { link: 'http' })
      const { status, approval } = await dana.resolveActionApproval(actionId, { decision: 'approved' })
      expect([status, approval.votes]).toMatchObject(['pending_approval', [{ approver: 'dana', via: 'ciba' }]])
      await auth0.approve(await auth0.pushAbout(actionId, 'auth0|omar'))
      await becomes(actionId, 'approved')
    },
  )

  test.concurrent('a sixth in one minute waits, without troubling the provider', async () => {
    const ids = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => plan('u-busy', 'run', { n })))
    const isPutOff = ({ createdAt, approval }) =>
      Date.parse(approval.deliveries[0].dueAt) > Date.parse(createdAt) + 50_000
    await eventually(async () => (await Promise.all(ids.map((id) => agent.getAction(id)))).some(isPutOff))
    await eventually(() => auth0.pushesTo('u-busy').length === 5)
    expect(auth0.throttled).toBe(0)
  })

  test.concurrent("waits out the provider's own 429", async () => {
    auth0.onRequest['u-limited'] = (context) => {
      delete auth0.onRequest['u-limited']
      Object.assign(context, { status: 429, body: { error: 'too_many_requests' } }).set('retry-after', '2')
    }
    const actionId = await plan('u-limited')
    await delivery(actionId, { status: 'sent' })
    const [refused, sent] = auth0.pushesTo('u-limited')
    expect(sent.at - refused.at).toBeGreaterThanOrEqual(2000)
  })

  test.concurrent('that lapses is no denial, though Auth0 calls it one, and its reminder is a new push', async () => {
    auth0.onRequest['u-late'] = (context, push) => {
      delete auth0.onRequest['u-late']
      context.body.expires_in = 3
      push.onPoll = (poll) => Object.assign(poll, { status: 400, body: { error: 'access_denied' } })
    }
    const actionId = await plan('u-late', 'nag')
    await expectGivenUp(actionId, 'push_lapsed')
    await auth0.approve(await eventually(() => auth0.pushesTo('u-late')[1]))
    await becomes(actionId, 'approved')
  })
})

describe('a channel that hangs holds up neither the other nor a decision', () => {
  test('email', async () => {
    smtp.onRecipient = (address) => address === 'u-mute@example.com' && new Promise(() => {})
    const { actionId, push } = await pushTo('u-mute', 'both')
    await auth0.approve(push)
    await becomes(actionId, 'approved')
    expect(smtp.about(actionId)).toEqual([])
  })

  test('CIBA', async () => {
    auth0.onRequest['u-stuck'] = () => new Promise(() => {})
    const { actionId } = await pushTo('u-stuck', 'both')
    await smtp.received('u-stuck@example.com', actionId)
    const desk = await gate.connect('relay', 'desk', { link: 'http' })
    await desk.resolveActionApproval(actionId, { decision: 'approved', approver: 'u-stuck' })
    await becomes(actionId, 'approved')
  })
})

describe('with every process killed', () => {
  let slowed, answered, unheard, slowedAt

  beforeAll(async () => {
    auth0.onRequest['u-slow'] = ({ body }) => (body.expires_in = 22)
    slowed = await pushTo('u-slow')
    slowedAt = await answerPoll(slowed.push, 429, 'slow_down', 10)
    await eventually(async () => Date.parse((await delivery(slowed.actionId, {})).dueAt) >= slowedAt + 10_000)
    answered = await pushTo('u-away')
    await delivery(answered.actionId, { status: 'sent' })
    auth0.onRequest['u-unheard'] = () => new Promise(() => {})
    unheard = await pushTo('u-unheard')
    await gate.kill()
    await auth0.approve(answered.push)
    await gate.start()
  })

  test('an answer given meanwhile counts', async () => {
    await becomes(answered.actionId, 'approved')
    expect(auth0.pushesTo('u-away')).toHaveLength(1)
  })

  test('a request that was under way is not made again', async () => {
    await expectGivenUp(unheard.actionId, 'push_unconfirmed')
    expect(auth0.pushesTo('u-unheard')).toHaveLength(1)
  })

  test('case 15: there is no second push, the back-off holds, and the lapse leaves the approval pending', async () => {
    await expectGivenUp(slowed.actionId, 'push_lapsed')
    expect(auth0.pushesTo('u-slow')).toHaveLength(1)
    const later = slowed.push.polls.filter((at) => at > slowedAt)
    later.forEach((at, index) => expect(at - slowedAt).toBeGreaterThanOrEqual(10_000 + index * 6000))
  })
})

test('holdpoint doctor checks the provider and the client', async () => {
  gate.configure(configWith({ clientSecret: 'wrong' }))
  const { code, stdout } = await gate.cli(['doctor'])
  expect(code).toBe(1)
  expect(stdout).toMatch(/ok +email[^]*ok +ciba +provider[^]*FAIL +ciba +client +The login failed/)
})
