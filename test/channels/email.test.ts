import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals'
import { eventually, TestGate } from '../support/gate.js'
import { smtpError, TestSmtp } from '../support/smtp.js'
import { channelConfig, deliveryOf, FROM } from './email-helpers.js'

const rules = `
  ask('run', { approvers: ['dana'], reason: 'Runs need a look' }),
  ask('pay', { approvers: ['finance'] }),
  ask('own', { approvers: ['requester'] }),
  ask('help', { approvers: ['support'] }),
  ask('slow', { approvers: ['dana'], remindAfterMs: 500, escalate: { afterMs: 1000, approvers: ['chief'] } }),
  ask('routed', { approvers: ['finance'], notify: [
    { via: 'email', to: 'list@example.com' }, { via: 'email', to: 'dana', afterMs: 1000 }, { via: 'email', to: 'omar', afterMs: 3_600_000 },
  ] })`
const configFor = (url) => channelConfig(`email: ${JSON.stringify({ url, from: FROM })}`, rules)
const login = { user: 'gate@example.com', pass: 'p/ss wörd%' }

let smtp, gate, agent
const plan = async (tool, more = {}) => (await agent.prepareAction({ tool, user: 'sam', input: {}, ...more })).actionId
const delivery = (actionId, wanted) => deliveryOf(agent, actionId, wanted)
const statusOf = async (actionId) => (await agent.getAction(actionId)).status
const toldOf = async (actionId) => (await agent.getAction(actionId)).approval.deliveries.map(({ to }) => to)

beforeAll(async () => {
  smtp = await TestSmtp.start({ login })
  gate = await TestGate.start(configFor(smtp.url))
  agent = await gate.connect('agent', 'bot', { link: 'http' })
})
afterEach(() => Object.assign(smtp, { login, onRecipient() {}, onMessage() {} }))
afterAll(() => Promise.all([gate?.dispose(), smtp?.stop()]))

describe('a request', () => {
  test('says what will run, and has one link, which decides nothing', async () => {
    const actionId = await plan('run', { input: { title: 'Rotate keys', count: 3 } })
    const { subject, from, text, html, headers } = await smtp.received('dana@example.com', actionId)
    expect(subject).toBe('Approval needed: run: Rotate keys')
    expect(from.value).toEqual([{ name: 'Holdpoint', address: 'gate@example.com' }])
    for (const part of ['count: 3', 'bot, for sam', 'Runs need a look']) expect(text).toContain(part)
    expect(text).not.toMatch(/cut short|masked/)
    expect(headers.get('auto-submitted')).toBe('auto-generated')
    expect(headers.get('x-auto-response-suppress')).toBe('OOF, AutoReply')
    const link = `${gate.url}/inbox/actions/${actionId}`
    for (const body of [text, html]) expect(body.match(/https?:[^\s"]+/g)).toEqual([link])
    for (const method of ['GET', 'HEAD', 'POST']) await fetch(link, { method, redirect: 'manual' })
    expect(await statusOf(actionId)).toBe('pending_approval')
  })

  test('case 12: a long, hostile argument is masked, shown as text and said to be cut, after a failed try', async () => {
    const tried = []
    smtp.onMessage = ({ messageId }) => {
      if (tried.push(messageId) === 1) throw smtpError(451)
    }
    const secret = `sk_live_${'a1'.repeat(12)}`
    const script = `${secret} <!channel> <a href="x">\u202E ${'padding '.repeat(640)}; rm -rf /`
    const title = '=?utf-8?B?4oCu?=\r\nBcc: eve@example.com'
    const actionId = await plan('run', { input: { title, pin: '90210x', script } })
    await delivery(actionId, { status: 'failed', code: 'smtp_deferred' })
    const { subject, text, html, recipients, messageId } = await smtp.received('dana@example.com', actionId)
    expect(tried).toEqual([messageId, messageId])
    expect(recipients).toEqual(['dana@example.com'])
    expect(subject).toBe('Approval needed: run: = ?utf-8?B?4oCu?=⟨U+000D⟩ Bcc: eve@example.com')
    for (const body of [text, html]) {
      for (const part of ['[masked]', '⟨U+202E⟩', 'cut short', 'rm -rf /']) expect(body).toContain(part)
      for (const part of [secret, '90210x', '\u202E']) expect(body).not.toContain(part)
    }
    expect(html.match(/<a |<!channel>/g)).toHaveLength(1)
    expect(await statusOf(actionId)).toBe('pending_approval')
  })

  test('its reminder joins its thread, and an escalation goes to the next person', async () => {
    const actionId = await plan('slow')
    const reminder = await smtp.received('dana@example.com', 'Reminder')
    const [request] = smtp.about(actionId).filter(({ subject }) => subject === 'Approval needed: slow')
    expect(reminder).toMatchObject({
      inReplyTo: request.messageId,
      references: request.messageId,
      subject: `Re: ${request.subject}`,
    })
    expect(reminder.messageId).not.toBe(request.messageId)
    expect((await smtp.received('chief@example.com', actionId)).subject).toBe('Escalated: slow')
  })
})

describe('routing', () => {
  test('notify tells whom it names, each in their time', async () => {
    const actionId = await plan('routed')
    const { sentAt } = await delivery(actionId, { to: 'dana', status: 'sent' })
    expect(Date.parse(sentAt) - Date.parse((await agent.getAction(actionId)).createdAt)).toBeGreaterThanOrEqual(1000)
    await smtp.received('list@example.com', actionId)
    expect(
      smtp
        .about(actionId)
        .flatMap(({ recipients }) => recipients)
        .sort(),
    ).toEqual(['dana@example.com', 'list@example.com'])
  })

  test("neither another tenant's approver nor the requester is told", async () => {
    const help = await plan('help', { tenant: 'acme' })
    await smtp.received('tess@example.com', help)
    expect(await toldOf(help)).toEqual(['tess'])
    expect(await toldOf(await plan('pay', { user: 'dana' }))).toEqual(['omar'])
  })

  test('the directory finds a requester who is not listed', async () => {
    await smtp.received('u-7@example.com', await plan('own', { user: 'u-7' }))
    await delivery(await plan('own', { user: 'u-ghost' }), { code: 'no_address', dueAt: undefined })
  })
})

describe('a server in trouble', () => {
  test('a refused recipient is final, and the others are still told', async () => {
    smtp.onRecipient = (address) => {
      if (address === 'omar@example.com') throw smtpError(550)
    }
    const actionId = await plan('pay')
    await delivery(actionId, { to: 'omar', status: 'failed', code: 'recipient_refused', dueAt: undefined })
    await delivery(actionId, { to: 'dana', status: 'sent' })
  })

  test('a dropped connection is tried again, and so is a refused login', async () => {
    smtp.onRecipient = () => {
      Object.assign(smtp, { login: { ...login, pass: 'changed' }, onRecipient() {} })
      smtp.dropConnections()
    }
    const actionId = await plan('run')
    await delivery(actionId, { code: 'smtp_unreachable' })
    await delivery(actionId, { code: 'smtp_auth_failed' })
    smtp.login = login
    await delivery(actionId, { status: 'sent' })
    expect(smtp.about(actionId)).toHaveLength(1)
    expect(gate.output).not.toContain(login.pass)
  })

  test('a burst arrives whole, over a few connections', async () => {
    const ids = await Promise.all(Array.from({ length: 30 }, (_, n) => plan('run', { input: { n } })))
    await eventually(() => ids.every((actionId) => smtp.about(actionId).length === 1))
    expect(smtp.mostConnections).toBeLessThanOrEqual(4)
  })
})

test('with every process killed between the request and the answer, each person gets one email, and decides', async () => {
  smtp.onRecipient = (address) => {
    if (address === 'omar@example.com') throw smtpError(450)
  }
  const actionId = await plan('pay')
  await delivery(actionId, { to: 'dana', status: 'sent' })
  await gate.kill()
  smtp.onRecipient = () => {}
  await gate.start()
  await delivery(actionId, { to: 'omar', status: 'sent' })
  expect(smtp.about(actionId)).toHaveLength(2)
  const omar = await gate.connect('approver', 'omar')
  await omar.resolveActionApproval(actionId, { decision: 'approved' })
  expect((await agent.resumeAction(actionId)).status).toBe('ready')
})

test('holdpoint doctor names a wrong password without showing it, and sends nothing', async () => {
  const before = smtp.messages.length
  expect(await gate.cli(['doctor'])).toMatchObject({ code: 0, stdout: expect.stringContaining('accepts the login') })
  smtp.login = { ...login, pass: 'changed' }
  const { code, stdout } = await gate.cli(['doctor'])
  expect(code).toBe(1)
  expect(stdout).toMatch(/FAIL +email +server +The login failed/)
  expect(stdout).not.toContain(login.pass)
  expect(smtp.messages).toHaveLength(before)
})
