import { readFileSync } from 'node:fs'
import { expect, test } from '@jest/globals'
import { WebAPIRateLimitedError } from '@slack/web-api'
import * as fc from 'fast-check'
import { maskedReview } from '#review'
import { ALL_SCOPES, pings, shown } from '../support/fake-slack.js'
import { areValidBlocks } from '../support/fake-slack-blocks.js'

const built = (path) => import(new URL(`../../dist/${path}.js`, import.meta.url).href)
const { cardFor } = await built('services/approval-broker/channels/slack/card')
const { Pacer } = await built('services/approval-broker/channels/slack/pacer')
const { slackSchema } = await built('libs/config/channels/slack')

test('the manifest asks for exactly the scopes that the calls need', () => {
  const manifest = readFileSync(new URL('../../deploy/slack-manifest.yaml', import.meta.url), 'utf8')
  expect(manifest.match(/(?<=^ +- ).+$/gm).sort()).toEqual([...ALL_SCOPES].sort())
})

test('any card is within the limits, pings nobody, and shows every argument or says that it is cut', async () => {
  const piece = fc.constantFrom('<!channel>', '@here', '&', '&lt;', '😀', '\u202e', '\n', ' ', 'a', '<@U1>')
  const words = fc.tuple(piece, piece, fc.constantFrom(1, 1, 4, 40, 700)).map(([a, b, times]) => (a + b).repeat(times))
  const inputs = fc.oneof(fc.dictionary(words, words, { maxKeys: 5 }), fc.array(words, { maxLength: 40, size: 'max' }))
  const statuses = fc.constantFrom('pending_approval', 'denied')
  const property = fc.property(inputs, words, statuses, (input, text, status) => {
    const review = maskedReview({ input, summary: text })
    const labels = { tool: text, user: text, agent: text, tenant: text, resource: text, by: text, reason: text }
    const approval = { quorum: 2, votes: [{ decision: 'approved', approver: text }] }
    const action = { ...labels, status, approval, actionId: 'act', approvalId: 'apr', policy: { reason: text } }
    const card = cardFor({
      action: { ...action, edits: [{ by: text }], expiresAt: '2030-01-01T00:00:00.000Z' },
      approvalId: 'apr',
      isAsking: true,
      review,
      reviewUrl: 'https://holdpoint.example.com',
    })
    expect([areValidBlocks(card.blocks), pings(card)]).toEqual([true, false])
    const read = shown(card)
    const parts = [review.summary.trim(), ...review.fields.map(({ path, value }) => `${path}: ${value}`)]
    if (!parts.every((part) => read.includes(part))) expect(read).toContain('This card is cut')
    expect(read).not.toContain('\u202e')
  })
  await fc.assert(property, { seed: 3, numRuns: 100 })
})

function waitOf(pacer, hasSlot, now) {
  try {
    pacer.admit('post C1', hasSlot, now)
    return 0
  } catch (slot) {
    return slot.ms
  }
}

test("at Slack's own rate, each of 500 waits once, for a second of its own", () => {
  const pacer = new Pacer(1)
  const start = 1e12
  const waits = Array.from({ length: 500 }, () => waitOf(pacer, false, start))
  expect(waits).toEqual(waits.map((_, index) => (index < 3 ? 0 : 1000 * index)))
  expect(waits.slice(3).filter((ms) => waitOf(pacer, true, start + ms + (ms % 700)) > 0)).toEqual([])
})

test('Retry-After holds back even those who have a slot', async () => {
  const pacer = new Pacer(1)
  const now = Date.now()
  await expect(pacer.heed('post C1', Promise.reject(new WebAPIRateLimitedError(30)))).rejects.toHaveProperty(
    'ms',
    30_000,
  )
  expect(waitOf(pacer, true, now)).toBeGreaterThan(30_000)
})

test.each([
  [{ botToken: 'xoxp-1' }, 'must be a bot token'],
  [{ appToken: undefined }, 'needs either'],
  [{ signingSecret: 'abc' }, 'not both'],
  [{ channel: 'approvals' }, 'must be a #name'],
  [{ apiUrl: 'http://localhost.example.com/api/' }, 'must be an https URL'],
])('the settings %j are refused', (settings, words) => {
  expect(slackSchema.safeParse({ botToken: 'xoxb-1', appToken: 'xapp-1', ...settings }).error.message).toContain(words)
})
