import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { check, Story } from './checker.mjs'
import { faults, planRounds } from './faults.mjs'

const INPUT = { effect: 'ask', amount: 7 }
const RAN = ['capability.issued', 'capability.consumed', 'execution.started', 'execution.succeeded']

/** One action that was asked, approved and run, as `change` leaves it. Gives the kinds of violation found. */
function kindsFound(change) {
  const made = {
    requests: new Map([['k', { input: INPUT }]]),
    history: [
      { op: 'prepare', key: 'k', actionId: 'a', status: 'pending_approval', from: 1, to: 2 },
      { op: 'approval', actionId: 'a', said: 'approved', status: 'approved', from: 3, to: 4 },
      { op: 'execute', actionId: 'a', status: 'executing', from: 5, to: 6 },
      { op: 'outcome', actionId: 'a', said: 'succeeded', status: 'succeeded', from: 7, to: 8 },
    ],
    effects: [{ actionId: 'a', key: 'k', input: INPUT }],
    log: [
      { type: 'action.planned', data: { resource: 'k' } },
      { type: 'policy.decision', data: { effect: 'ask' } },
      { type: 'approval.resolved', data: { decision: 'approved' } },
      ...RAN.map((type) => ({ type })),
    ],
    verification: { ok: true },
    live: new Map([['a', { status: 'succeeded', md5: '1' }]]),
    rebuilt: undefined,
  }
  change(made)
  const story = new Story()
  for (const receipt of made.log) story.add({ actionId: 'a', ...receipt })
  const readModels = { live: made.live, rebuilt: made.rebuilt ?? made.live }
  return [...new Set(check({ ...made, story, readModels }).map(({ kind }) => kind))].sort()
}

/** The log ends after this many receipts, and the read model agrees. */
function cut(made, receipts, status) {
  made.log.length = receipts
  made.live.set('a', { status })
}

const told = (entry) => (made) => made.history.push({ op: 'get', actionId: 'a', from: 9, to: 10, ...entry })

test.each([
  ['nothing is amiss', () => {}],
  ['a call got no answer', told({ op: 'prepare', key: 'other', actionId: undefined, error: 'unavailable' })],
  ['an event was not acknowledged', told({ op: 'event', key: 'other', error: 'unavailable' })],
  ['a read that overlaps a write shows the earlier state', told({ status: 'pending_approval', from: 3.5 })],
  [
    'a tool ran and its report never arrived',
    (made) => {
      made.history.pop()
      made.log.splice(-1, 1, { type: 'execution.unknown' })
      made.live.set('a', { status: 'unknown' })
    },
  ],
])('the checker passes a history in which %s', (_, change) => expect(kindsFound(change)).toEqual([]))

test.each([
  [['lost'], 'an answered plan is not in the log', told({ op: 'prepare', actionId: 'b', status: 'denied' })],
  [['lost'], 'an acknowledged event was never planned', told({ op: 'event', key: 'other' })],
  [['lost'], 'a refusal named a status that the log never has', told({ error: 'action_ended', status: 'failed' })],
  [['lost'], 'an answered vote is not the one in the log', told({ op: 'approval', said: 'denied' })],
  [['lost', 'stuck'], 'an answered outcome is not in the log', (made) => cut(made, 6, 'executing')],
  [['lost'], 'a tool ran with no start on record', (made) => made.log.splice(5, 1)],
  [['stale'], 'a read went back in time', told({ status: 'pending_approval' })],
  [['wrong refusal'], 'an action was not found', told({ error: 'not_found' })],
  [['ran twice'], 'a tool ran twice', (made) => made.effects.push(made.effects[0])],
  [['ran twice'], 'the log starts an action twice', (made) => made.log.splice(5, 0, { type: 'execution.started' })],
  [['planned twice'], 'one request was planned twice', (made) => made.log.unshift(made.log[0])],
  [['unapproved'], 'nobody sent the approval that the log has', (made) => made.history.splice(1, 1)],
  [['lost', 'unapproved'], 'the approval is not in the log', (made) => made.log.splice(2, 1)],
  [['unapproved'], 'a cancelled action ran', (made) => made.log.splice(3, 0, { type: 'action.cancelled' })],
  [
    ['unapproved'],
    'what policy denies ran',
    (made) => made.requests.set('k', { input: (made.effects[0].input = { effect: 'deny' }) }),
  ],
  [['other input'], 'a tool got another input', (made) => (made.effects[0].input = { ...INPUT, amount: 8 })],
  [['never ran'], 'an action succeeded and no tool ran', (made) => made.effects.pop()],
  [
    ['stuck'],
    'an approved action could not be finished',
    (made) => (cut(made, 3, 'approved'), made.effects.pop(), made.history.splice(2)),
  ],
  [['chain'], 'the chain is broken', (made) => (made.verification = { ok: false, stream: 'east', firstBadSeq: 3 })],
  [
    ['read model'],
    'a rebuilt row differs',
    (made) => (made.rebuilt = new Map([['a', { status: 'succeeded', md5: '2' }]])),
  ],
  [['read model'], 'a rebuild has a row more', (made) => (made.rebuilt = new Map([...made.live, ['b', {}]]))],
  [['read model'], 'both read models differ from the log', (made) => made.live.set('a', { status: 'failed' })],
])('the checker finds %j when %s', (kinds, _, change) => expect(kindsFound(change)).toEqual(kinds))

test('a seed gives the same rounds each time, with as many faults as were asked for and no kind left out', async () => {
  const kinds = Object.keys(faults)
  const property = fc.property(fc.nat(), fc.integer({ min: 0, max: 250 }), (seed, count) => {
    const rounds = planRounds(seed, count)
    expect(planRounds(seed, count)).toEqual(rounds)
    expect(rounds.flat()).toHaveLength(count)
    expect(new Set(rounds.flat()).size).toBe(Math.min(count, kinds.length))
    // A cluster of three is promised to stand the loss of one node, and a service that of one replica.
    for (const round of rounds.filter(({ length }) => length > 1)) {
      const parts = round.flatMap((kind) => faults[kind].touches)
      expect(new Set(parts).size).toBe(parts.length)
    }
  })
  await fc.assert(property, { seed: 7, numRuns: 30 })
})
