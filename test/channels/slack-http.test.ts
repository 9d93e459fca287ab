import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals'
import { buttonsOf, pings, shown } from '../support/fake-slack.js'
import { eventually } from '../support/gate.js'
import { Scene, slackConfig } from './slack-setup.js'

const scene = new Scene()
const SECRET = `sk_live_${'a1'.repeat(12)}`
const PENDING = 'pending_approval'
let slack

const says = (card, words) => eventually(() => shown(card).includes(words))

beforeAll(async () => {
  await scene.start({ mode: 'http' })
  slack = scene.slack
  slack.addUser('gus', { is_restricted: true })
})
afterEach(() => void (slack.intercept = {}))
afterAll(() => scene.dispose())

describe('a card', () => {
  test('shows the request, takes an approval, and follows the action to its end', async () => {
    const { actionId, card } = await scene.ask()
    const { expiresAt } = await scene.agent.getAction(actionId)
    expect(card.channel).toBe('C0APPROVE')
    for (const words of ['Refund of 200', 'amount: 200', 'Over $50', 'Requested for: sam', expiresAt])
      expect(shown(card)).toContain(words)
    expect(shown(card)).not.toMatch(/is cut|masked/)

    expect(await slack.approve(card, 'UDANA')).toBe(200)
    expect((await scene.reaches(actionId, 'approved')).approval.votes).toMatchObject([
      { approver: 'dana', via: 'slack' },
    ])
    await says(card, 'Approved by dana')
    expect(buttonsOf(card)).toEqual([])
    await scene.agent.continueAction(actionId, () => 'paid')
    await says(card, 'Approved, and done')
  })

  test('takes a denial, whose reason reaches the agent', async () => {
    const { actionId, card } = await scene.ask()
    await slack.deny(card, 'UOMAR', 'Use staging <!here>')
    expect(await scene.reaches(actionId, 'denied')).toMatchObject({ by: 'omar', reason: 'Use staging <!here>' })
    await says(card, 'Denied by omar: Use staging <!here>')
    expect(pings(card)).toBe(false)
  })

  test('goes directly to people by id, by email and through the directory, but never to a guest', async () => {
    const actionId = await scene.plan('direct')
    const { approval } = await scene.until(actionId, (action) =>
      action.approval.deliveries.every(({ status }) => status !== 'pending'),
    )
    expect(approval.deliveries.at(-1)).toMatchObject({ to: 'gus', code: 'slack_not_a_member' })
    expect(
      slack
        .cardsOf(actionId)
        .map(({ channel }) => channel)
        .sort(),
    ).toEqual(['DUDANA', 'DUOMAR'])

    const own = await scene.ask('own', { user: 'u-sam' })
    expect(own.card.channel).toBe('DUSAM')
    await slack.approve(own.card, 'USAM')
    await scene.reaches(own.actionId, 'approved')
  })

  test('no longer counts after an edit, and a new one shows the new input', async () => {
    const { actionId, card } = await scene.ask('wire')
    const click = slack.clickOn(card, 'UOMAR', 'Approve')
    await scene.voteByApi('dana', actionId, { decision: 'approved', input: { amount: 150 } })
    await says(card, 'this card no longer counts')
    await slack.send(click)
    expect(await slack.told('UOMAR')).toContain('dana has edited the input')
    expect(shown(await eventually(() => slack.cardsOf(actionId)[1]))).toContain('amount: 150')
    expect(await scene.statusOf(actionId)).toBe(PENDING)
  })

  test('is given up once someone has deleted it', async () => {
    const { actionId, card } = await scene.ask()
    slack.messages.splice(slack.messages.indexOf(card), 1)
    await scene.agent.cancelAction(actionId)
    const { approval } = await scene.until(actionId, (action) => action.approval.deliveries[0].status === 'failed')
    expect(approval.deliveries[0].code).toBe('slack_message_not_found')
    expect(approval.deliveries[0].dueAt).toBeUndefined()
  })
})

test('case 9: an answer counts while the post is still under way', async () => {
  let release
  slack.intercept['chat.postMessage'] = (_args, proceed) => {
    const answer = proceed()
    return new Promise((resolve) => (release = () => resolve(answer)))
  }
  const { actionId, card } = await scene.ask()
  await slack.approve(card, 'UDANA')
  await scene.reaches(actionId, 'approved')
  release()
  await says(card, 'Approved by dana')
  expect(slack.cardsOf(actionId)).toHaveLength(1)
})

test('case 10: whoever comes second is told who decided', async () => {
  const { actionId, card } = await scene.ask()
  const click = slack.clickOn(card, 'UDANA', 'Approve')
  await scene.voteByApi('omar', actionId, { decision: 'denied' })
  await slack.send(click)
  expect(await slack.told('UDANA')).toContain('already denied by omar')
  await says(card, 'Denied by omar')
})

describe('case 11', () => {
  test('the requester is refused, and told so even if Slack is busy at first', async () => {
    const { actionId, card } = await scene.ask('refund', { user: 'DANA@example.com' })
    slack.intercept['chat.postEphemeral'] = () => ((slack.intercept = {}), 429)
    await slack.approve(card, 'UDANA')
    expect(await slack.told('UDANA')).toContain('someone else must decide')
    expect(await scene.statusOf(actionId)).toBe(PENDING)
  })

  test('one person counts once, by whatever routes', async () => {
    const { actionId, card } = await scene.ask('wire')
    await scene.voteByApi('dana', actionId, { decision: 'approved' })
    await says(card, 'Approved by dana (1 of 2)')
    await slack.approve(card, 'UDANA')
    expect(await slack.told('UDANA')).toContain('1 of 2')
    await slack.approve(card, 'UOMAR')
    await says(card, 'Approved by dana, omar')
  })
})

test('case 12: a hostile argument is shown safely, and a failed post is shown and retried', async () => {
  slack.intercept['chat.postMessage'] = () => ({ ok: false, error: 'restricted_action' })
  const script = `${SECRET} <!channel> \u202e ${'echo <&>; '.repeat(500)}rm -rf /data`
  const actionId = await scene.plan('refund', { input: { script, amount: 9 }, user: '<@UDANA>' })
  const failed = await scene.until(actionId, ({ approval }) => approval.deliveries[0].status === 'failed')
  expect(failed).toMatchObject({ status: PENDING, approval: { deliveries: [{ code: 'slack_restricted_action' }] } })

  slack.intercept = {}
  const card = await slack.card(actionId)
  const link = `${scene.gate.url}/inbox/actions/${actionId}`
  for (const words of ['<!channel>', '⟨U+202E⟩', 'rm -rf /data', 'amount: 9', 'card is cut', 'are masked', link])
    expect(shown(card)).toContain(words)
  expect(JSON.stringify(card)).not.toMatch(new RegExp(`${SECRET}|\u202e`))
  expect(pings(card)).toBe(false)
})

test('case 16: one reminder in the thread, one escalation, and a superseded button that runs nothing', async () => {
  const version = (name) => ({ input: { name }, supersedeKey: 'site' })
  const { actionId, card } = await scene.ask('deploy', version('v1'))
  const click = slack.clickOn(card, 'UDANA', 'Approve')
  await scene.until(actionId, ({ approval }) => approval.deliveries.filter(({ sentAt }) => sentAt).length === 3)
  const newer = await scene.plan('deploy', version('v2'))
  await slack.send(click)
  expect(await slack.told('UDANA')).toContain(`superseded by ${newer}`)
  expect(
    slack
      .cardsOf(actionId)
      .map(({ channel }) => channel)
      .sort(),
  ).toEqual(['C0APPROVE', 'G0PRIVATE'])
  for (const each of slack.cardsOf(actionId)) await says(each, `Superseded by ${newer}`)
  expect(slack.messages.filter(({ thread_ts: thread }) => thread === card.ts).map(shown)).toEqual([
    expect.stringContaining('Reminder'),
  ])
  expect([await scene.statusOf(actionId), await scene.statusOf(newer)]).toEqual(['cancelled', PENDING])
})

test('a post that went through but was answered with an error is not repeated, nor is a reminder', async () => {
  slack.intercept['chat.postMessage'] = (_args, proceed) => (proceed(), { ok: false, error: 'internal_error' })
  const { actionId, card } = await scene.ask('deploy')
  await scene.until(actionId, ({ approval }) => approval.deliveries.filter(({ sentAt }) => sentAt).length === 3)
  expect(slack.cardsOf(actionId)).toHaveLength(2)
  expect(slack.messages.filter(({ thread_ts: thread }) => thread === card.ts)).toHaveLength(1)
})

describe('refusals', () => {
  const asDana = { profile: { email: 'dana@example.com' } }
  test.each([
    ['guest', { ...asDana, is_restricted: true }, 'Guests cannot'],
    ['single', { ...asDana, is_ultra_restricted: true }, 'Guests cannot'],
    ['robot', { ...asDana, is_bot: true }, 'A bot cannot'],
    ['gone', { ...asDana, deleted: true }, 'deactivated'],
    ['partner', { ...asDana, team_id: 'TOTHER' }, 'outside this workspace'],
    ['stranger', { ...asDana, is_stranger: true }, 'outside this workspace'],
    ['unconfirmed', { ...asDana, is_email_confirmed: false }, 'not among'],
    ['namesake', { profile: { email: 'omar@example.com' } }, 'not among'],
    ['lee', {}, 'not among'],
  ])('%s cannot decide, and is told why', async (name, traits, words) => {
    const { actionId, card } = await scene.ask()
    const user = slack.addUser(name, traits)
    await slack.approve(card, user)
    expect(await slack.told(user)).toContain(words)
    expect((await scene.agent.getAction(actionId)).approval.votes).toEqual([])
  })

  test('forged, stale, future-dated and replayed requests', async () => {
    const { actionId, card } = await scene.ask('wire')
    for (const signing of [{ secret: 'another' }, { ageS: 400 }, { ageS: -400 }])
      expect(await slack.send(slack.clickOn(card, 'UOMAR', 'Approve'), signing)).toBe(401)
    const click = slack.clickOn(card, 'UDANA', 'Approve')
    expect([await slack.send(click), await slack.send(click)]).toEqual([200, 401])
    expect(await slack.told('UDANA')).toContain('1 of 2')
    expect((await scene.agent.getAction(actionId)).approval.votes).toMatchObject([{ approver: 'dana' }])
    await eventually(() => ['mismatch', 'stale', 'future', 'replay'].every((why) => scene.gate.output.includes(why)))
  })
})

test('no token or input has reached the log', () => {
  for (const text of [slack.botToken, slack.signingSecret, SECRET, 'rm -rf', 'Use staging'])
    expect(scene.gate.output).not.toContain(text)
})

test('doctor names each cause', async () => {
  async function failures(settings) {
    scene.gate.configure(slackConfig(slack, { signingSecret: undefined, appToken: slack.appToken, ...settings }))
    const { code, stdout } = await scene.gate.cli(['doctor', '--json'])
    const failed = JSON.parse(stdout).checks.filter(({ ok }) => !ok)
    expect(code).toBe(failed.length > 0 ? 1 : 0)
    return failed.map(({ check, detail }) => `${check}: ${detail}`).join('\n')
  }
  expect(await failures({})).toBe('')
  expect(await failures({ botToken: 'xoxb-wrong' })).toMatch(/^bot token: invalid_auth.*$/)
  slack.scopes = slack.scopes.filter((scope) => scope !== 'im:write')
  expect(await failures({ appToken: 'xapp-wrong', channel: '#uninvited' })).toMatch(
    /^scopes: missing im:write.*\napp token: invalid_auth.*\nchannel #uninvited: not_in_channel.*$/,
  )
})
