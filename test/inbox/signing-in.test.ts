import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { launchBrowser, openPage } from '../support/browser.js'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { TestOidc } from '../support/oidc.js'
import { TestSmtp } from '../support/smtp.js'
import { cookieOf, linkFor, press, send, signedIn, textOf } from './helpers.js'

const accounts = {
  'id|omar': {},
  'id|dana': { email: 'Dana@example.com' },
  'id|unverified': { email: 'dana@example.com', email_verified: false },
  'id|namesake': { email: 'omar@example.com' },
  dana: {},
}

let gate, browser, smtp, oidc, bot
const config = (lee = `lee: { email: 'lee@example.com' },`) =>
  refundConfig(`
    approvers: { dana: { email: 'dana@example.com', groups: ['finance'] }, omar: { email: 'omar@example.com', auth0: 'id|omar' }, ${lee} },
    directory: ({ user, tenant }) => (user === 'kim' ? { email: 'kim@' + tenant + '.example' } : null),
    policy: { rules: [ask('mail.send', { approvers: ['requester'] }), ask('refund.issue', { approvers: ['finance'] })] },
    channels: { email: { url: '${smtp.url}', from: 'gate@example.com' } },
    inbox: { proxies: 1, oidc: { issuer: '${oidc.issuer}', clientId: '${oidc.clientId}', clientSecret: '${oidc.clientSecret}' } },`)

beforeAll(async () => {
  ;[smtp, oidc, browser] = await Promise.all([TestSmtp.start(), TestOidc.start({ accounts }), launchBrowser()])
  gate = await TestGate.start(config())
  bot = await gate.connect('agent', 'bot')
})
afterAll(() => Promise.all([browser?.close(), gate?.dispose(), smtp?.stop(), oidc?.stop()]))

const at = (path) => `${gate.url}/inbox${path}`
const statusOf = async ({ actionId }) => (await bot.getAction(actionId)).status
const spend = (link, origin = gate.url) => send(`${origin}/inbox/sign-in/link`, { fields: new URL(link).searchParams })
const askCode = (email, client = 'first') =>
  send(at('/sign-in/email'), { fields: { email }, headers: { 'x-forwarded-for': `${Math.random()}, ${client}` } })
const tryCode = (cookie, code) => send(at('/sign-in/code'), { cookie, fields: { code } })
const codesTo = (address) => smtp.about('Your code').filter(({ recipients }) => recipients.includes(address))

async function nextCode(address, ask) {
  const before = codesTo(address).length
  const answer = await ask()
  return { ...answer, code: /\d{8}/.exec((await eventually(() => codesTo(address)[before])).text)[0] }
}

async function signInByCode(page, address) {
  await page.getByLabel('Email address').fill(address)
  const { code } = await nextCode(address, () => press(page, 'Email me a code'))
  await page.getByLabel('Code').fill(code)
  await press(page, 'Sign in')
}

test('a printed link survives being loaded, and signs in once', async () => {
  const link = (await gate.cli(['inbox-link', 'dana'])).stdout.trim()
  expect(await send(link)).toMatchObject({ status: 200, cookie: undefined })
  const page = await openPage(browser)
  await page.goto(link)
  await press(page, 'Sign in as dana')
  expect(await textOf(page, 'header')).toContain('dana')
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: 'Lax', path: '/inbox' }])
  await page.context().close()

  expect(await spend(link)).toMatchObject({ status: 403, text: expect.stringContaining('has been used') })
  for (const bad of [linkFor(gate, 'dana', -1), linkFor(gate, 'nobody'), link.slice(0, -4)])
    expect(await spend(bad)).toMatchObject({ status: 403, cookie: undefined })
  const asSession = `holdpoint-session=${new URL(linkFor(gate, 'dana')).searchParams.get('ticket')}`
  expect((await send(at(''), { cookie: asSession })).status).toBe(303)
  expect(await gate.cli(['inbox-link', 'nobody'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no approver'),
  })
})

test('OIDC matches by sub or by a verified email, and its answer works once', async () => {
  const page = await openPage(browser)
  const callbacks = []
  page.on('request', (request) => request.url().includes('/callback') && callbacks.push(request.url()))
  const signIn = async (sub) => {
    await page.context().clearCookies()
    await page.goto(at('/sign-in?next=//127.0.0.1:1/inbox'))
    await page.getByText('Continue with single sign-on').click()
    await page.getByLabel('Account').fill(sub)
    await press(page, 'Sign in')
    return textOf(page, 'body')
  }
  for (const sub of ['id|unverified', 'id|namesake', 'dana']) expect(await signIn(sub)).toContain('not among this gate')
  expect(await signIn('absent')).toContain('access_denied')
  expect(await signIn('id|omar')).toContain('omar Sign out')
  expect(await signIn('id|dana')).toContain('dana Sign out')
  expect(page.url()).toBe(at(''))
  expect((await send(callbacks.at(-1), { cookie: await cookieOf(page) })).text).toContain('has been used')

  const departure = await send(at('/sign-in/oidc'))
  expect([...new URL(departure.location).searchParams.keys()]).toEqual(
    expect.arrayContaining(['state', 'nonce', 'code_challenge']),
  )
  expect(await send(callbacks.at(-1), { cookie: departure.cookie })).toMatchObject({ status: 403, cookie: undefined })
  await page.context().close()
})

test('a code works once, in its own browser, within five tries, and nothing says whether an address is known', async () => {
  const stranger = await askCode('nobody@example.com')
  const known = await nextCode('omar@example.com', () => askCode('OMAR@example.com'))
  expect([stranger.status, stranger.location]).toEqual([known.status, known.location])
  for (const { cookie } of [stranger, known])
    expect((await tryCode(cookie, 'wrong')).text).toContain('That is not the code')
  expect((await tryCode(stranger.cookie, known.code)).status).toBe(403)
  const racing = await Promise.all([1, 2, 3].map(() => tryCode(known.cookie, known.code)))
  expect(racing.map(({ status }) => status).sort()).toEqual([303, 403, 403])

  const next = await nextCode('omar@example.com', () => askCode('omar@example.com'))
  await Promise.all([1, 2, 3, 4, 5].map(() => tryCode(next.cookie, 'wrong')))
  expect((await tryCode(next.cookie, next.code)).status).toBe(429)
  expect(codesTo('nobody@example.com')).toEqual([])
})

test('codes are limited by address and by client', async () => {
  const statuses = []
  for (let index = 0; index < 31; index++)
    statuses.push((await askCode(`${index < 6 ? 'same' : index}@example.com`, 'eager')).status)
  expect(statuses).toEqual([...Array(5).fill(303), 429, ...Array(24).fill(303), 429])
  expect((await askCode('another@example.com', 'calm')).status).toBe(303)
})

test('someone in the directory signs in from their own action, and has no say in a namesake’s', async () => {
  const ask = (tenant) => bot.prepareAction({ tool: 'mail.send', input: { to: tenant }, user: 'kim', tenant })
  const [own, namesake] = [await ask('acme'), await ask('globex')]
  const page = await openPage(browser)
  await page.goto(at(`/actions/${own.actionId}`))
  await signInByCode(page, 'kim@acme.example')
  const fields = {
    csrf: await page.locator('[name=csrf]').first().inputValue(),
    decision: 'approved',
    approvalId: namesake.approvalId,
  }
  expect(
    (await send(at(`/actions/${namesake.actionId}/decision`), { cookie: await cookieOf(page), fields })).status,
  ).toBe(404)
  await press(page, 'Approve')
  expect([await statusOf(own), await statusOf(namesake)]).toEqual(['approved', 'pending_approval'])
  await page.goto(at(''))
  expect(await textOf(page)).toContain('Nothing is waiting')
  await page.context().close()
})

test('an emailed request is answered after kill -9, a forwarded link decides nothing, and what was spent stays spent', async () => {
  const action = await bot.prepareAction(refund(200))
  const [link] = /http\S+\/inbox\/actions\/\w+/.exec((await smtp.received('dana@example.com', action.actionId)).text)
  const usedLink = linkFor(gate, 'lee')
  const [lee, omar] = [await spend(usedLink), await spend(linkFor(gate, 'omar'))]
  const left = await signedIn(browser, gate, 'dana')
  const leftCookie = await cookieOf(left)
  await press(left, 'Sign out')
  for (let index = 0; index < 5; index++) await askCode('limited@example.com')
  expect((await send(at(''), lee)).status).toBe(200)

  await gate.restart(config(''))

  expect((await spend(usedLink)).text).toContain('has been used')
  expect((await askCode('limited@example.com')).status).toBe(429)
  const sessions = await Promise.all([lee.cookie, leftCookie, omar.cookie].map((cookie) => send(at(''), { cookie })))
  expect(sessions.map(({ status }) => status)).toEqual([303, 303, 200])

  const fields = { decision: 'approved', approvalId: action.approvalId }
  for (const answer of [await send(link), await send(`${link}/decision`, { fields })])
    expect(answer.location).toMatch(/^\/inbox\/sign-in/)
  expect((await send(link, { cookie: omar.cookie })).status).toBe(404)
  expect(await statusOf(action)).toBe('pending_approval')

  await left.goto(link)
  await signInByCode(left, 'dana@example.com')
  expect(await textOf(left)).toMatch(/email to dana/)
  await press(left, 'Approve')
  expect(await bot.continueAction(action.actionId, ({ input }) => input.amount)).toBe(200)
  expect(left.faults).toEqual([])
})
