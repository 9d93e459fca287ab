import { describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { evolve, isPastKeeping, jobsOf, MAY_HAVE_RUN, standsUntil } from '#lifecycle'
import { commands, given, MINUTE, START } from '../unit/story.js'

const { plan, vote, resume, use, start, report, settle, cancel, tick } = commands
const doubt = { type: 'doubt', epoch: START }
const standing = { key: 'key', maxMs: 600 * MINUTE, maxUses: 5, upTo: [] }
const granting = [
  plan('ask', { terms: { standing } }),
  vote('dana', 'approved', { standing: { forMs: 600 * MINUTE, maxUses: 5 } }),
  use('a'),
  report('a'),
]
const voteAgain = (story, name) => story.when(vote(name, 'approved', { approvalId: story.action.approval.approvalId }))

describe('after a loss', () => {
  test('people are asked again on the pinned terms, and earlier votes do not count', () => {
    const notify = [
      { via: 'email', person: 'dana' },
      { via: 'email', person: 'lee', afterMs: 30 * MINUTE, escalation: true },
    ]
    const terms = {
      approvers: ['finance'],
      quorum: 2,
      notify,
      escalate: { afterMs: 30 * MINUTE, approvers: ['legal'] },
    }
    const story = given(plan('ask', { terms }), vote('dana')).after(10)
    const before = story.action
    expect(story.when(doubt).types).toEqual(['approval.voided', 'approval.requested'])
    const { approvalId, ...pinned } = before.approval
    expect(story.action.approval).toMatchObject({ ...pinned, escalate: { approvers: ['legal'] }, votes: [] })
    expect(jobsOf(story.action).map(({ dueAt }) => (Date.parse(dueAt) - START) / MINUTE)).toEqual([10, 30])
    expect(story.when(vote('omar', 'approved', { approvalId })).code).toBe('approval_stale')
    expect([voteAgain(story, 'omar').types, voteAgain(story, 'dana').types]).toEqual([
      ['approval.voted'],
      ['approval.resolved'],
    ])
  })

  test.each([
    ['was approved and has expired since', () => given(plan('ask'), vote('dana')).after(61)],
    ['was consumed and not yet started', () => given(plan('allow'), use('a', { checksFollow: true })).after(61)],
    ['was executing', () => given(plan('allow'), use('a'))],
  ])('an action that %s is unknown, and can be settled', (_what, history) => {
    const story = history()
    expect(story.when(doubt).types).toEqual(['execution.doubted'])
    expect(story.action).toMatchObject({ status: 'unknown', ending: { reason: MAY_HAVE_RUN } })
    expect(story.when(settle('succeeded')).types).toEqual(['execution.settled'])
  })

  test('the attempt that was running can still report', () => {
    expect(given(plan('allow'), use('a'), doubt).when(report('a')).types).toEqual(['execution.succeeded'])
  })

  test('a standing approval is revoked, and a hosted tool is not started', () => {
    expect(standsUntil(given(...granting, doubt).action)).toBeUndefined()
    const hosted = given(plan('allow', { hosted: true, copy: [1, 0] }), doubt).action
    expect([hosted.status, jobsOf(hosted)]).toEqual(['pending_approval', []])
  })

  test('an agent that was woken for the first approval is woken for the second', () => {
    const told = { type: 'delivery', index: 0, steps: 0, report: { outcome: 'sent', shown: 'approved' } }
    const story = given(plan('ask', { wakes: true }), vote('dana'), told)
    expect(jobsOf(story.action)).toEqual([])
    story.when(doubt)
    voteAgain(story, 'dana')
    expect(jobsOf(story.action)).toHaveLength(1)
  })

  test('whatever came before, no command from before starts the tool; and doubting twice adds nothing', async () => {
    const plans = [plan('allow'), plan('allow', { copy: [1, 0] }), plan('ask'), plan('ask', { terms: { quorum: 2 } })]
    const steps = [
      vote('dana'),
      vote('omar'),
      resume('r'),
      use('a'),
      use('b', { checksFollow: true }),
      use('c', { generation: 1 }),
      start('b'),
      tick(),
    ]
    const history = fc.array(fc.tuple(fc.constantFrom(...steps), fc.nat(20)), { maxLength: 8 })
    const property = fc.property(fc.constantFrom(...plans), history, history, (first, before, after) => {
      const story = given(first)
      for (const [command, minutes] of before) story.after(minutes).when(command)
      story.when(doubt)
      expect(story.when(doubt).types).toEqual([])
      const types = [[first, 0], ...after].flatMap(([command, minutes]) => story.after(minutes).when(command).types)
      expect(types.filter((type) => type !== 'action.expired')).toEqual([])
      expect(story.receipts.reduce(evolve, undefined)).toEqual(story.action)
    })
    await fc.assert(property, { seed: 7, numRuns: 300 })
  })
})

describe('with a retention of an hour', () => {
  const keeping = { retentionMs: 60 * MINUTE, denialCooldownMs: 300 * MINUTE }
  const charged = (windowMs) => ({ ...plan('allow'), charges: [{ key: 'budget', amount: '1', limit: '5', windowMs }] })
  const FOR_EVER = Infinity

  test.each([
    ['succeeded', [plan('allow'), use('a'), report('a')], 60],
    ['was denied by a person', [plan('ask'), vote('dana', 'denied')], 300],
    ['gave a standing approval', granting, 600],
    ['counts against a budget', [charged(200 * MINUTE), use('a'), report('a')], 200],
    ['counts against a budget without a window', [charged(undefined), use('a'), report('a')], FOR_EVER],
    ['gave back what it reserved', [charged(undefined), cancel()], 60],
    ['is pending', [plan('ask')], FOR_EVER],
    ['is unknown', [plan('allow'), use('a'), report('a', 'unknown')], FOR_EVER],
    ['has yet to wake its agent', [plan('ask', { wakes: true }), cancel()], FOR_EVER],
  ])('an action that %s', (_what, history, keptMinutes) => {
    const { action } = given(...history)
    const minutes = [59, 60, 199, 200, 299, 300, 599, 600, 1e6]
    const isPast = (minute) => isPastKeeping(action, keeping, new Date(START + minute * MINUTE).toISOString())
    expect(minutes.find(isPast) ?? FOR_EVER).toBe(keptMinutes)
  })
})
