import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals'
import { launchBrowser } from '../support/browser.js'
import { configSource, eventually, TestGate } from '../support/gate.js'
import { cookieOf, press, send, shows, signedIn, textOf } from './helpers.js'

const config = configSource(`{
  agents: { bot: {} },
  approvers: { dana: { email: 'dana@example.com', groups: ['finance'] }, omar: { groups: ['finance'] }, lee: {} },
  tools: {
    refund: { input: z.object({ amount: z.number(), note: z.string().optional() }), summary: ({ amount }) => 'Refund $' + amount },
    lost: { executionTtlMs: 1 },
    dropped: { executionTtlMs: 1 },
  },
  policy: { rules: [
    deny('refund', { when: ({ input }) => input.amount > 1000, reason: 'Over $1,000' }),
    ask('refund', { approvers: ['finance'], reason: 'Money leaves', standing: { maxMs: 600_000, maxUses: 3, upTo: ['amount'] } }),
    allow('dropped'),
    ask('wire', { approvers: ['finance'], quorum: 2 }),
    ask('contract', { approvers: ['lee'] }),
    ask('*', { approvers: ['finance'] }),
  ] },
  denialCooldownMs: 0,
}`)

let gate, browser, bot, omar, page
beforeAll(async () => {
  ;[gate, browser] = await Promise.all([TestGate.start(config), launchBrowser()])
  ;[bot, omar] = await Promise.all([gate.connect('agent', 'bot'), gate.token('approver', 'omar')])
  page = await signedIn(browser, gate, 'dana')
})
afterEach(() => expect(page.faults.splice(0)).toEqual([]))
afterAll(() => Promise.all([browser?.close(), gate?.dispose()]))

const ask = (more = {}) => bot.prepareAction({ tool: 'refund', input: { amount: 200 }, user: 'sam', ...more })
const visit = (path) => page.goto(`${gate.url}/inbox${path}`)
const open = ({ actionId }) => visit(`/actions/${actionId}`)
const stateOf = ({ actionId }) => bot.getAction(actionId)
const omarVotes = async ({ actionId }, body) =>
  expect((await gate.http('POST', `/v1/actions/${actionId}/approval`, { token: omar, body })).status).toBe(200)

async function post(path, fields, headers?) {
  const csrf = await page.locator('[name=csrf]').first().inputValue()
  return send(`${gate.url}/inbox${path}`, { cookie: await cookieOf(page), fields: { csrf, ...fields }, headers })
}
const approve = ({ actionId, approvalId }, fields?, headers?) =>
  post(`/actions/${actionId}/decision`, { decision: 'approved', approvalId, ...fields }, headers)

test('the list is live, keeps a selection, and leads by keyboard to an approval with verified receipts', async () => {
  await shows(page, 'Nothing is waiting for you')
  const action = await ask()
  await shows(page, 'Refund $200')
  for (const key of ['j', 'x']) await page.keyboard.press(key)
  const other = await ask({ input: { amount: 75 } })
  await shows(page, 'Refund $75')
  expect(await textOf(page, '#review')).toBe('Review 1 selected')
  await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')])
  expect(await textOf(page)).toMatch(/amount 200.*Money leaves.*Verified The hashes of these 3 receipts/)

  await press(page, 'Approve')
  expect(await textOf(page)).toMatch(/Approved by dana.*approval\.resolved/)
  expect((await stateOf(action)).approval.votes).toMatchObject([{ approver: 'dana', via: 'web', relay: 'inbox' }])

  await open(other)
  await page.getByLabel('Reason').fill('Use staging')
  await press(page, 'Deny')
  expect(await stateOf(other)).toMatchObject({ status: 'denied', by: 'dana', reason: 'Use staging' })
  await visit('/history?status=denied')
  expect(await page.locator('.rows li').allInnerTexts()).toEqual([expect.stringMatching(/Denied\s+dana/)])
  await ask({ input: { amount: 5 } })
  await eventually(
    async () => (await visit('/trends'), /Backlog 1 .*decide (< )?[\d.]+ (s|min).* 2 decided/.test(await textOf(page))),
  )
})

test('search, filters and pages show only what awaits this person', async () => {
  const many = Array.from({ length: 52 }, (_, index) => ask({ tenant: 'acme', resource: `Order/${index}%` }))
  await Promise.all([...many, ask({ tenant: 'acme', user: 'dana' })])
  const hidden = await ask({ tool: 'contract', tenant: 'acme' })
  const count = async (query) => (await visit(query), page.locator('.rows li').count())
  expect(await count('?tenant=acme')).toBe(50)
  expect(await count((await page.getByText('Older').getAttribute('href')).replace('/inbox', ''))).toBe(2)
  expect(await count('?search=ACME+order/51%25')).toBe(1)
  expect(await count('?search=order/_')).toBe(0)
  expect(await count('?tool=contract')).toBe(0)
  expect((await visit('?cursor=nonsense')).status()).toBe(422)
  expect((await open(hidden)).status()).toBe(404)
  await visit('')
  expect((await approve(hidden)).status).toBe(404)
})

test('case 11: the requester is refused, singly and in bulk, and each other action has its own result', async () => {
  const [own, fine] = [await ask({ user: 'Dana@example.com' }), await ask()]
  await open(own)
  expect(await textOf(page)).toContain('dana requested this action, so someone else must decide it')
  expect(await page.getByRole('button', { name: 'Approve' }).count()).toBe(0)
  expect((await approve(own)).status).toBe(403)

  const edited = await ask()
  await visit(`/bulk?${[own, fine, edited].map(({ actionId }) => `id=${actionId}`).join('&')}`)
  await omarVotes(edited, { decision: 'denied' })
  await press(page, 'Approve all')
  expect(await textOf(page)).toMatch(/1 of 3 counted.*someone else must decide it.*Approved.*already denied by omar/)
  expect([(await stateOf(own)).status, (await stateOf(fine)).status]).toEqual(['pending_approval', 'approved'])
})

test('everything in a list can be selected, reviewed and denied', async () => {
  const actions = await Promise.all(
    [1, 2].map((amount) => ask({ user: 'bulk', input: { amount, note: `n${amount}` } })),
  )
  await visit('?user=bulk')
  await page.getByLabel('Select all').check()
  await press(page, 'Review 2 selected')
  expect((await page.locator('.text').allInnerTexts()).sort()).toEqual(['n1', 'n2'])
  await page.getByLabel('Reason').fill('No')
  await press(page, 'Deny all')
  for (const action of actions) expect(await stateOf(action)).toMatchObject({ status: 'denied', reason: 'No' })
})

test('case 13: an edit shows its diff, and passes the schema and policy again', async () => {
  const note = 'a\u202eb\r\n'
  const action = await ask({ input: { amount: 200, note } })
  const edit = async (from, to) => {
    await page.fill('.json', (await page.inputValue('.json')).replace(from, to))
    await press(page, 'Review changes')
  }
  await visit(`/actions/${action.actionId}/edit`)
  await edit(': 200', ': "x"')
  expect(await textOf(page, '[role=alert]')).toContain('input.amount')
  await edit('"x"', '5000')
  expect(await textOf(page, '#confirmation dl')).toBe('amount 200 5000')
  await press(page, 'Approve with these changes')
  expect(await textOf(page, '[role=alert]')).toContain('Policy denies the edited input: Over $1,000')
  await edit('5000', '150')
  await press(page, 'Approve with these changes')
  expect(await textOf(page)).toContain('dana changed amount')
  expect(await stateOf(action)).toMatchObject({ status: 'approved', input: { amount: 150, note } })
})

test('an open page never swaps its arguments, and a vote from it is for what it showed', async () => {
  const action = await ask({ tool: 'wire', input: { to: 'first' } })
  await open(action)
  await omarVotes(action, { decision: 'approved', input: { to: 'second' } })
  await shows(page, 'has edited the arguments')
  expect(await textOf(page, '.arguments')).toBe('to first')
  expect(await page.locator('.decide').isVisible()).toBe(false)
  expect(await approve(action)).toMatchObject({ status: 409, text: expect.stringContaining('approval_stale') })
  expect((await approve(action, { approvalId: '' })).status).toBe(422)
  expect((await stateOf(action)).status).toBe('pending_approval')
})

test('a vote on an action that has ended says who decided', async () => {
  const action = await ask()
  await page.route(/shown=/, (route) => route.abort())
  await open(action)
  await omarVotes(action, { decision: 'approved' })
  await press(page, 'Deny')
  expect(await textOf(page, '[role=alert]')).toContain('already approved by omar')
  await page.unrouteAll()
})

test('a standing approval is granted, listed and revoked', async () => {
  const like = (amount) => ask({ user: 'regular', input: { amount } })
  await open(await like(40))
  await page.getByText('Also approve requests like this').click()
  await page.getByLabel('Uses').fill('3')
  await press(page, 'Grant and approve')
  expect([(await like(40)).status, (await like(41)).status]).toEqual(['ready', 'pending_approval'])
  await visit('/standing')
  expect(await textOf(page, '.rows')).toContain('1 of 3 used')
  await page.click('.rows a')
  await press(page, 'Revoke')
  expect(await textOf(page)).toContain('Revoked by web:dana')
  expect((await like(39)).status).toBe('pending_approval')
})

test('an unknown outcome is counted on every page, and listed', async () => {
  const action = await ask({ tool: 'lost' })
  await omarVotes(action, { decision: 'approved' })
  await gate.http('POST', '/v1/executions', { token: gate.token('agent', 'bot'), body: { actionId: action.actionId } })
  await eventually(async () => (await stateOf(action)).status === 'unknown')
  await visit('/unknown')
  expect(await textOf(page, '.count.unknown')).toBe('1')
  expect(await textOf(page, '.rows')).toMatch(/^lost.*Outcome unknown/)
})

test('so is that of an action which nobody was asked about', async () => {
  const action = await ask({ tool: 'dropped' })
  const body = { actionId: action.actionId, input: { amount: 200 } }
  await gate.http('POST', '/v1/executions', { token: gate.token('agent', 'bot'), body })
  await eventually(async () => (await stateOf(action)).status === 'unknown')
  for (const list of ['/unknown', '/history']) {
    await visit(list)
    expect(await textOf(page, '.rows')).toMatch(/^dropped.*Outcome unknown/)
  }
  await open(action)
  expect(await textOf(page)).toContain('Policy allowed it. It started and never reported back')
})

test('markup stays text in every field, invisible characters show, and a phone needs no sideways scrolling', async () => {
  const evil = `"'></textarea><img class=evil src=x onerror=alert(1)>`
  const input = { [evil]: `${evil}\u202e${'x'.repeat(5000)}THE END` }
  const action = await ask({ tool: evil, user: evil, tenant: evil, resource: evil, input })
  const path = `/actions/${action.actionId}`
  await omarVotes(await ask({ tool: 'wire', user: evil }), { decision: 'denied', reason: evil })
  const denied = `/actions/${(await bot.listActions({ user: evil, status: 'denied' })).items[0].actionId}`
  const query = new URLSearchParams({ search: evil, user: evil })
  await page.setViewportSize({ width: 360, height: 700 })
  for (const each of [
    `?${query}`,
    '/history',
    `/bulk?id=${action.actionId}&${new URLSearchParams({ id: evil })}`,
    `${path}/edit`,
    denied,
    path,
  ]) {
    await visit(each)
    expect(await textOf(page)).toContain(evil)
    expect(await page.locator('.evil').count()).toBe(0)
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360)
  }
  expect(await textOf(page, '.arguments mark')).toBe('⟨U+202E⟩')
  expect(await textOf(page, '.arguments')).toMatch(/THE END$/)
})

test('a form from elsewhere, or without the token of this session, decides nothing', async () => {
  const action = await ask()
  const response = await open(action)
  expect(response.headers()['content-security-policy']).toMatch(
    /^default-src 'none'; script-src 'self'; style-src 'self';/,
  )
  const refused = await Promise.all([
    approve(action, { csrf: '' }),
    approve(action, { csrf: 'A'.repeat(24) }),
    approve(action, {}, { origin: 'http://127.0.0.1:1' }),
    approve(action, {}, { 'sec-fetch-site': 'same-site' }),
    post('/bulk', { id: action.actionId, approvalId: action.approvalId, decision: 'approved', csrf: '' }),
    post('/sign-out', { csrf: '' }),
  ])
  expect(refused.map(({ status }) => status)).toEqual(Array(6).fill(403))
  expect((await stateOf(action)).status).toBe('pending_approval')
  expect((await approve(action)).status).toBe(303)
})
