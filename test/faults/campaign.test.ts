import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { checkpointStream, checkpointSubject } from '#topology'
import { times } from '../promises/helpers.js'
import { SHORT_LIVED } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { Campaign } from './campaign.mjs'
import { until } from './until.mjs'

const LONG_MS = 600_000

/** Each way of harming the gate once, with more at a time than the full campaign has. */
const ROUNDS = [
  ['freeze-active-ledger'],
  ['kill-active-ledger', 'freeze-policy', 'lose-acks-clients', 'stop-approval-broker'],
  ['kill-stream-leader', 'kill-capability-executor', 'stop-postgres', 'skew-service'],
  ['restore-postgres', 'lose-acks-ledger', 'cut-clients', 'freeze-gateway', 'skew-ledger'],
  ['exhaust-storage'],
]

// The SDK warns of each outcome that it could not report at once.
jest.spyOn(process, 'emitWarning').mockImplementation(() => {})

const campaign = new Campaign({ seed: 1, rate: 40 })
const { deployment } = campaign
deployment.nodeFlags = SHORT_LIVED
beforeAll(() => campaign.start(startRealPostgres), LONG_MS)
afterAll(() => campaign.stop())

const ledgersLeading = () => Promise.all(['east', 'west'].map((stream) => deployment.ledgerLeading(stream)))
const spread = () => until('each ledger leads one stream', async () => new Set(await ledgersLeading()).size === 2)

test('on a cluster every stream and bucket has three replicas, also those that nothing has used yet', async () => {
  const streams = await deployment.streamsOn(deployment.nodes[0])
  const expected = ['HP_LOG_east', 'HP_CALLS', 'HP_EVENTS_ada', 'KV_HP_LEASES', 'KV_HP_GRANTS', 'HP_OUTPUT']
  expect(streams.map(({ name }) => name)).toEqual(expect.arrayContaining(expected))
  expect(streams.filter(({ config }) => config.num_replicas !== 3)).toEqual([])
})

test('of writers that race on a replicated stream, one passes the fence and one writes a subject', async () => {
  const { jetStream } = deployment
  const { name } = checkpointStream('spare')
  const subject = (key) => checkpointSubject('spare', key, 'owner')
  await jetStream.ensureStream(checkpointStream('spare'))
  for (const after of [0, 1, 2]) {
    await until('an append is stored', async () => {
      await Promise.allSettled(times(8, () => jetStream.append(subject('fenced'), 'text', after)))
      return (await jetStream.lastSequence(name)) > after
    })
  }
  const race = () => Promise.all(times(8, () => jetStream.appendOnce(subject('once'), Buffer.from('text'))))
  await until('the race is run', race)
  expect(await until('the stream answers', () => jetStream.lastSequence(name))).toBe(4)
})

test(
  'the gate keeps its promises through a short campaign, and the streams are spread again after it',
  async () => {
    await spread()
    const { violations, effects, readModels } = await campaign.run(ROUNDS, 500)
    expect(violations).toEqual([])
    expect(effects.length).toBeGreaterThan(100)
    expect(readModels.rebuilt.size).toBeGreaterThanOrEqual(500)
    await spread()
  },
  LONG_MS,
)

test(
  'with the fence taken out, the checker fails',
  async () => {
    campaign.load.start()
    const { violations } = await campaign.runWithoutFence()
    expect(violations.map(({ kind }) => kind)).toContain('chain')
  },
  LONG_MS,
)
