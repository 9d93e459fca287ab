import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { deny } from '#holdpoint'
import { linkFor, send } from '../inbox/helpers.js'
import { FakeSlack, shown } from '../support/fake-slack.js'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { TestSmtp } from '../support/smtp.js'

let gate, slack, smtp, bot

beforeAll(async () => {
  ;[slack, smtp] = await Promise.all([FakeSlack.start(), TestSmtp.start()])
  const email = JSON.stringify({ url: smtp.url, from: 'gate@example.com' })
  gate = await TestGate.start(
    refundConfig(`
      channels: { slack: ${slack.source({ channel: '#approvals' })}, email: ${email} },
      connections: { bank: () => 'token' },
      policy: { rules: [ask('wire', { approvers: ['finance'], quorum: 2 }), ask('*', { approvers: ['finance'] })] },`),
  )
  bot = await gate.connect('agent', 'bot')
})
afterAll(() => Promise.all([gate?.dispose(), slack?.stop(), smtp?.stop()]))

const fieldOf = ({ text }, name) => new RegExp(`name="${name}" value="([^"]*)"`).exec(text)[1]

/** Signs in, follows the link in this person's email, and gives the function that sends the page's form. */
async function openEmailed(name, actionId) {
  const ticket = new URL(linkFor(gate, name)).searchParams.get('ticket')
  const { cookie } = await send(`${gate.url}/inbox/sign-in/link`, { fields: { ticket } })
  const link = /http\S+/.exec((await smtp.received(`${name}@example.com`, actionId)).text)[0]
  const page = await send(link, { cookie })
  const fields = { csrf: fieldOf(page, 'csrf'), approvalId: fieldOf(page, 'approvalId') }
  return (decision) => send(`${link}/decision`, { cookie, fields: { ...fields, decision } })
}

test('case 10: Slack says approve while email says deny; one wins, and the other person is told who decided', async () => {
  const { actionId } = await bot.prepareAction(refund(200))
  const [card, decide] = [await slack.card(actionId), await openEmailed('omar', actionId)]
  const click = slack.clickOn(card, 'UDANA', 'Approve')
  const [, page] = await Promise.all([slack.send(click), decide('denied')])

  const { status, approval } = await bot.waitForDecision(actionId)
  expect(approval.votes).toHaveLength(1)
  const told = status === 'denied' ? await slack.told('UDANA') : page.text
  expect(told).toContain(status === 'denied' ? 'already denied by omar' : 'already approved by dana')
  await eventually(() => shown(card).includes(status === 'denied' ? 'Denied by omar' : 'Approved by dana'))
})

test('case 11: under quorum 2, one person voting by email and by Slack counts once', async () => {
  const { actionId } = await bot.prepareAction({ tool: 'wire', input: {}, user: 'sam' })
  const [card, decide] = [await slack.card(actionId), await openEmailed('dana', actionId)]
  await decide('approved')
  await slack.approve(card, 'UDANA')
  await slack.told('UDANA')
  expect((await bot.getAction(actionId)).status).toBe('pending_approval')

  await slack.approve(card, 'UOMAR')
  const { approval } = await bot.waitForDecision(actionId)
  expect(approval.votes.map(({ approver, via }) => `${approver} ${via}`)).toEqual(['dana web', 'omar slack'])
})

test('a card and an email show the chain of sub-agents, and the credential that the tool would get', async () => {
  const clerk = bot.delegate('clerk', { policy: { rules: [deny('wire')], fallback: 'allow' } })
  const { actionId } = await clerk.prepareAction(refund(200, { connection: 'bank', scopes: ['refunds'] }))
  const texts = [shown(await slack.card(actionId)), (await smtp.received('dana@example.com', actionId)).text]
  for (const text of texts) expect(text).toMatch(/bot > clerk[^]*bank \(refunds\)/)
})
