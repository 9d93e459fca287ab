import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { HoldpointError } from '#protocol'
import { maskedReview } from '#review'
import { cibaSchema } from '../../dist/libs/config/channels/ciba.js'
import { createChannel, diagnose } from '../../dist/services/approval-broker/channels/ciba/index.js'
import { Pacer } from '../../dist/services/approval-broker/channels/ciba/pacer.js'
import { pushRequest } from '../../dist/services/approval-broker/channels/ciba/request.js'
import { breachOf, TestCiba } from '../support/oidc-ciba.js'
import { TestOidc } from '../support/oidc.js'

const client = { clientId: 'a', clientSecret: 'b' }
const action = {
  policy: { effect: 'ask', policyVersion: 'v1' },
  actionId: `act_${'s'.repeat(32)}_${'0'.repeat(24)}`,
  inputHash: 'f'.repeat(64),
  agent: 'bot',
  user: 'sam',
  tool: 'refund.issue',
}
const subject = { action, approvalId: 'apr_1', reviewUrl: `https://gate.example.com/inbox/actions/${action.actionId}` }
const configOf = (ciba, everyone = [{ auth0: 'dana' }]) => ({
  settings: { channels: { ciba: cibaSchema.parse(ciba) } },
  people: { everyone },
})
const requestOf = (more) =>
  pushRequest(
    cibaSchema.parse({ ...client, issuer: 'https://id.example.com/' }),
    { sub: 'dana' },
    { ...subject, ...more },
  ).parameters

test.each([
  [{ issuer: 'http://id.example.com/' }, 'must be https'],
  [{ issuer: 'http://localhost.example.com/' }, 'must be https'],
  [{ issuer: 'id.example.com' }, 'URL'],
  [{ issuer: 'https://id.example.com/', pushTtlMs: 300_001 }, '300000'],
])('%j is refused', (settings, cause) => expect(() => cibaSchema.parse({ ...client, ...settings })).toThrow(cause))

describe('a request', () => {
  test("keeps to Auth0's limits whatever the action, and says when it is cut", async () => {
    const pieces = fc.constantFrom('"', '\\', '\n', '\u202E', '語'.repeat(200), '😀'.repeat(99), ' ')
    const text = fc.array(pieces, { minLength: 1 }).map((parts) => parts.join(''))
    const fits = (said, input) => {
      const review = maskedReview({ input, summary: said })
      const request = requestOf({ action: { ...action, tool: said, user: said, resource: said }, review })
      const details = JSON.parse(request.authorization_details)
      expect(request.binding_message).toMatch(/^[\w+.,:#-]{1,64}$/)
      expect(breachOf(details)).toBeUndefined()
      const shown = Object.values(details[0].properties).map(({ value }) => value)
      if (!review.fields.every(({ value }) => shown.includes(value)))
        expect(details[0].instruction).toMatch(/^Cut short/)
    }
    await fc.assert(fc.property(text, fc.dictionary(text, text, { maxKeys: 12 }), fits), { seed: 1, numRuns: 50 })
  })

  test('has another binding message for another action, approval or input', () => {
    const changes = [
      {},
      { approvalId: 'apr_2' },
      { action: { ...action, inputHash: '0' } },
      { action: { ...action, actionId: 'b' } },
    ]
    expect(new Set(changes.map((change) => requestOf(change).binding_message)).size).toBe(4)
  })
})

test('a burst for one person goes out at five a minute, and each waits only a few times', () => {
  const pacer = new Pacer()
  const due = Array(100).fill(1)
  const sent = []
  let turns = 0
  for (; due.length > 0; turns++) {
    const now = due.sort((a, b) => a - b).shift()
    const waitMs = pacer.take('dana', now)
    if (waitMs > 0) due.push(now + waitMs)
    else sent.push(now)
  }
  expect(sent.slice(5).filter((at, index) => at - sent[index] <= 60_000)).toEqual([])
  expect(turns).toBeLessThan(300)
})

test('a stored answer comes again while the ledger is away, and is dropped once it is refused', async () => {
  const config = configOf({ ...client, issuer: 'https://id.example.com/' })
  const settleWith = (code) =>
    createChannel({ config, log: { warn() {} }, cast: () => Promise.reject(new HoldpointError(code, code)) }).settle({})
  await expect(settleWith('unavailable')).rejects.toThrow('unavailable')
  await expect(settleWith('already_decided')).resolves.toBeUndefined()
})

describe('a standard provider', () => {
  let provider
  beforeAll(async () => void (provider = await TestCiba.start({ isAuth0: false })))
  afterAll(() => provider?.stop())
  const settings = (more?) => JSON.parse(provider.settings(more))
  const log = { warn() {}, child: () => log }
  const turnFor = (auth0) => ({ ...subject, key: 'k', person: { auth0 }, save: async () => {} })

  test.each([{}, { detailsType: false, audience: undefined }])(
    'takes a push with %j, whose answer is stored before it is cast',
    async (more) => {
      const steps = []
      const store = async () => {
        if (steps.push('store') === 1) throw new Error('NATS is restarting')
      }
      const channel = createChannel({
        config: configOf(settings(more)),
        log,
        store,
        cast: async (vote) => steps.push(vote),
      })
      const { memo, ...result } = await channel.deliver(turnFor('dana'))
      expect(result).toEqual({ outcome: 'sent', againMs: 5000 })
      await provider.approve(provider.pushes.at(-1))
      await channel.deliver({ ...turnFor('dana'), memo })
      expect(steps).toMatchObject([
        'store',
        'store',
        { decision: 'approved', approvalId: 'apr_1', identity: { auth0: 'dana' } },
      ])
      expect(await channel.deliver({ ...turnFor('dana'), memo })).toMatchObject({ code: 'answer_lost', isFinal: true })
    },
  )

  test('is polled at most 60 times, and each slow_down adds five seconds for good', async () => {
    provider.onRequest.omar = ({ body }, push) => {
      Object.assign(body, { interval: 1, expires_in: 600 })
      push.onPoll = (poll) => push.polls.length < 3 && (poll.body = { error: 'slow_down' })
    }
    const channel = createChannel({ config: configOf(settings()), log })
    const waits = []
    for (let memo; waits.length < 4;) {
      const result = await channel.deliver({ ...turnFor('omar'), memo })
      memo = result.memo ?? memo
      waits.push(result.againMs)
    }
    expect(waits).toEqual([5000, 10_000, 15_000, 15_000])
  })

  test.each([
    [503, { code: 'provider_unreachable' }],
    [504, { code: 'push_unconfirmed', againMs: 300_000 }],
    [400, { code: 'push_refused' }],
    [401, { code: 'provider_auth_failed' }],
  ])('that answers a request with %i is asked again', async (status, failure) => {
    provider.onRequest.lee = (context) => Object.assign(context, { status, body: { error: 'no' } })
    const result = await createChannel({ config: configOf(settings()), log }).deliver(turnFor('lee'))
    expect(result).toEqual({ outcome: 'failed', memo: {}, ...failure })
  })

  test('diagnose names each cause, and pushes nothing', async () => {
    const faults = async (...config) =>
      (await diagnose(configOf(...config)))
        .filter(({ ok }) => !ok)
        .map(({ detail }) => detail)
        .join()
    const before = provider.pushes.length
    expect(await faults(settings())).toBe('')
    expect(await faults(settings({ clientSecret: 'wrong' }))).toContain('The login failed')
    expect(await faults(settings(), [])).toContain('Nobody can get a push')
    expect(provider.pushes).toHaveLength(before)
    const [plain, ungranted] = await Promise.all([
      TestOidc.start(),
      TestCiba.start({ client: { grant_types: ['authorization_code'] } }),
    ])
    try {
      expect(await faults(settings({ issuer: plain.issuer }))).toContain('offers no CIBA')
      expect(await faults(JSON.parse(ungranted.settings()))).toContain('CIBA grant is enabled')
    } finally {
      await Promise.all([plain.stop(), ungranted.stop()])
    }
    expect(await faults(settings({ issuer: plain.issuer }))).toContain('fetch failed')
  })
})
