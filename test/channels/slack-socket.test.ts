import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals'
import { shown } from '../support/fake-slack.js'
import { eventually } from '../support/gate.js'
import { Scene } from './slack-setup.js'

const scene = new Scene()
let slack, gate

const never = () => new Promise(() => {})
const says = (card, words) => eventually(() => shown(card).includes(words))
const hookOf = ({ approval }) => approval.deliveries.find(({ via }) => via !== 'slack')
const cardOf = ({ approval }) => approval.deliveries.find(({ via }) => via === 'slack')

beforeAll(async () => {
  const hook = 'onApprovalRequest: () => {},'
  await scene.start({ mode: 'socket' }, `publicUrl: 'https://holdpoint.example.com', ${hook}`)
  ;({ slack, gate } = scene)
})
afterEach(() => void (slack.intercept = {}))
afterAll(() => scene.dispose())

test('case 8: every process is killed around the posts and after a click, and nothing is lost or doubled', async () => {
  const waiting = await scene.ask()
  const clicked = await scene.ask()
  slack.intercept['users.info'] = () => 503
  await slack.approve(clicked.card, 'UDANA')

  slack.intercept['chat.postMessage'] = (_args, proceed) => (proceed(), never())
  const posted = await scene.ask()
  const overtaken = await scene.ask()
  await scene.agent.cancelAction(overtaken.actionId)
  let lostPost
  slack.intercept['chat.postMessage'] = (args) => ((lostPost = args), never())
  const lost = await scene.plan()
  await eventually(() => lostPost)
  expect(await scene.statusOf(clicked.actionId)).toBe('pending_approval')
  await gate.kill()

  // Another app's message with the same metadata must not pass for the card.
  const copy = slack.add({ channel: lostPost.channel, bot_id: 'BOTHER', metadata: JSON.parse(lostPost.metadata) })
  slack.intercept = {}
  await gate.start()
  await scene.reaches(clicked.actionId, 'approved')
  await slack.deny(waiting.card, 'UOMAR', 'Too much')
  await says(waiting.card, 'Denied by omar: Too much')
  await says(overtaken.card, 'Cancelled')
  for (const actionId of [posted.actionId, lost]) {
    await scene.delivered(actionId)
    expect(slack.cardsOf(actionId).filter((card) => card !== copy)).toHaveLength(1)
  }
})

test('Slack being down blocks nothing and decides nothing, and the socket comes back', async () => {
  await slack.stop()
  const [waiting, decided] = [await scene.plan(), await scene.plan()]
  const action = await scene.until(waiting, (each) => cardOf(each).failures > 0 && hookOf(each).status === 'sent')
  expect([action.status, cardOf(action).code]).toEqual(['pending_approval', 'slack_unreachable'])
  await scene.voteByApi('dana', decided, { decision: 'approved' })
  await eventually(() => gate.output.includes('Socket Mode cannot connect: unreachable'))

  await slack.resume()
  await slack.approve(await slack.card(waiting), 'UDANA')
  await scene.reaches(waiting, 'approved')
  expect(slack.cardsOf(decided)).toEqual([])
})

test('a revoked token decides nothing, and what waited goes through once it works', async () => {
  const { actionId, card } = await scene.ask()
  const { botToken } = slack
  slack.botToken = 'xoxb-another'
  await slack.approve(card, 'UDANA')
  const later = await scene.plan()
  await scene.until(later, (action) => cardOf(action).code === 'slack_invalid_auth')
  await eventually(() => gate.output.includes('Slack cannot be asked (invalid_auth)'))
  expect(await scene.statusOf(actionId)).toBe('pending_approval')

  slack.botToken = botToken
  await Promise.all([scene.reaches(actionId, 'approved'), slack.card(later)])
  for (const token of [botToken, slack.appToken]) expect(gate.output).not.toContain(token)
})

test('a burst of 500 all arrive, once each and with few receipts, though Slack answers 429', async () => {
  Object.assign(slack, { burst: 20, rate: 100, calls: [] })
  // A slow machine might never reach the limit by itself.
  slack.intercept['chat.postMessage'] = () => ((slack.intercept = {}), 429)
  const before = slack.messages.length
  const agent = await gate.connect('agent', 'bot', { timeoutMs: 60_000 })
  const plan = (amount) => agent.prepareAction({ tool: 'refund', user: 'sam', input: { amount } })
  const ids = (await Promise.all(Array.from({ length: 500 }, (_, amount) => plan(amount)))).map((each) => each.actionId)
  await eventually(() => slack.messages.length >= before + 500, 150_000)
  expect(ids.filter((id) => slack.cardsOf(id).length !== 1)).toEqual([])
  expect(slack.calls.some(({ status }) => status === 429)).toBe(true)

  const sample = await Promise.all(ids.filter((_, i) => i % 10 === 0).map((actionId) => agent.receipts({ actionId })))
  const steps = sample.flatMap(({ items }) => items).filter(({ data }) => data.via === 'slack')
  expect(steps.filter(({ type }) => type === 'delivery.progressed').length / sample.length).toBeLessThan(8)
}, 180_000)

test('two brokers give one card', async () => {
  Object.assign(slack, { burst: 300 })
  const replica = gate.spawn(['serve', 'approval-broker', '--json'], { NATS_URL: gate.natsUrl })
  try {
    await gate.ready(replica)
    await eventually(() => slack.sockets.clients.size === 2)
    const asked = await Promise.all(Array.from({ length: 20 }, () => scene.ask()))
    await Promise.all(asked.map(({ card }) => slack.approve(card, 'UDANA')))
    for (const { actionId, card } of asked) {
      await says(card, 'Approved by dana')
      expect(slack.cardsOf(actionId)).toHaveLength(1)
    }
  } finally {
    await gate.kill(replica)
  }
})
