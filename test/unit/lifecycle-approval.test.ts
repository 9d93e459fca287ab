import { describe, expect, test } from '@jest/globals'
import { jobsOf, maySee } from '#lifecycle'
import { commands, given, people } from './story.js'

const { plan, vote, cancel, use } = commands
const ask = (terms, more = {}) => plan('ask', { terms, ...more })

describe('planning', () => {
  test.each([
    ['allow', 'capability_issued', ['action.planned', 'policy.decision', 'capability.issued']],
    ['ask', 'pending_approval', ['action.planned', 'policy.decision', 'approval.requested']],
    ['deny', 'denied', ['action.planned', 'policy.decision']],
  ])('%s leaves the action %s', (effect, status, types) => {
    const story = given()
    expect(story.when(plan(effect)).types).toEqual(types)
    expect(story.action.status).toBe(status)
  })

  test('a repeat records nothing, whatever policy would say now', () => {
    const story = given(plan('ask'))
    expect(story.when(plan('allow', { callId: 'again' }))).toMatchObject({ types: [], generation: undefined })
    expect(story.action.status).toBe('pending_approval')
  })

  test('a repeat gets the capability that is current, and does not rotate it', () => {
    expect(given(plan('allow')).when(plan('allow', { callId: 'again' }))).toMatchObject({ types: [], generation: 1 })
  })

  test('the same id with another request is a conflict', () => {
    expect(given(plan('allow')).when(plan('allow', { requestHash: 'other' }))).toMatchObject({
      code: 'idempotency_conflict',
      generation: undefined,
    })
  })
})

describe('who may vote', () => {
  test.each([
    ['anyone configured, when the rule names nobody', {}, {}, 'lee', undefined],
    ['not someone who is not configured', {}, { user: 'pat' }, 'sam', 'forbidden'],
    ['a member of the group', { approvers: ['finance'] }, {}, 'omar', undefined],
    ['someone by name', { approvers: ['lee'] }, {}, 'lee', undefined],
    ['not a member of another group', { approvers: ['finance'] }, {}, 'lee', 'forbidden'],
    ['not the requester', { approvers: ['finance'] }, { user: 'dana' }, 'dana', 'forbidden'],
    ['not the requester, even by name', { approvers: ['dana'] }, { user: 'dana' }, 'dana', 'forbidden'],
    ['not the requester in other letter case', {}, { user: ' Dana' }, 'dana', 'forbidden'],
    ['not the requester by email', {}, { user: 'DANA@example.com' }, 'dana', 'forbidden'],
    ['the requester where the rule says so', { approvers: ['requester'] }, {}, 'sam', undefined],
    ['nobody else where only the requester is named', { approvers: ['requester'] }, {}, 'dana', 'forbidden'],
    ['someone within their tenants', {}, { tenant: 'acme' }, 'kim', undefined],
    ['not someone outside their tenants', {}, { tenant: 'globex' }, 'kim', 'forbidden'],
    ['not someone with tenants, on an action that has none', {}, {}, 'kim', 'forbidden'],
  ])('%s', (_name, terms, facts, voter, code) => {
    const story = given(ask(terms, facts))
    expect(story.when(vote(voter)).code).toBe(code)
    expect(story.action.status).toBe(code ? 'pending_approval' : 'approved')
  })

  test('not with a token that is bound to another tenant', () => {
    expect(given(ask({}, { tenant: 'acme' })).when(vote('dana', 'approved', { tenant: 'globex' })).code).toBe(
      'forbidden',
    )
  })

  test('nobody, on an action that policy denied', () => {
    expect(given(plan('deny')).when(vote('dana')).code).toBe('forbidden')
  })
})

describe('votes', () => {
  test('a quorum counts people, not votes', () => {
    const story = given(ask({ quorum: 2 }))
    expect(story.when(vote('dana')).types).toEqual(['approval.voted'])
    expect(story.when(vote('dana', 'approved', { callId: 'second' })).types).toEqual([])
    expect(story.when(vote('omar')).types).toEqual(['approval.resolved'])
    expect(story.action.status).toBe('approved')
  })

  test('one denial ends it, also from someone who had approved', () => {
    const story = given(ask({ quorum: 2 }), vote('dana'), vote('dana', 'denied'))
    expect(story.action).toMatchObject({ status: 'denied', ending: { by: 'dana', code: 'approval_denied' } })
  })

  test('a retry of the winning vote succeeds, and any other is told who decided', () => {
    const story = given(ask(), vote('dana'))
    expect(story.when(vote('dana'))).toMatchObject({ types: [], code: undefined })
    expect(story.when(vote('omar', 'denied')).transition.refusal).toMatchObject({ code: 'already_decided', by: 'dana' })
  })

  test('a vote for another approval does not count', () => {
    expect(given(ask()).when(vote('dana', 'approved', { approvalId: 'apr_other' }))).toMatchObject({
      types: [],
      code: 'approval_stale',
    })
  })

  test('a vote at the deadline finds the action expired, not denied', () => {
    const story = given(ask()).after(60)
    expect(story.when(vote('dana'))).toMatchObject({ types: ['action.expired'], code: 'already_decided' })
    expect(story.action.status).toBe('expired')
  })
})

describe('deliveries', () => {
  const notify = [
    { via: 'email', person: 'dana' },
    { via: 'slack', address: '#money' },
  ]
  const step = (story, index, report, steps = story.action.deliveries[index].steps) =>
    story.when({ type: 'delivery', index, steps, report })
  const waitsMs = (story) =>
    Object.fromEntries(jobsOf(story.action).map(({ index, dueAt }) => [index, Date.parse(dueAt) - story.nowMs]))

  test('a failure decides nothing, and is retried later each time, unless it is final', () => {
    const story = given(ask({ notify }))
    const failing = (more = {}) => (step(story, 0, { outcome: 'failed', code: 'down', ...more }), waitsMs(story)[0])
    expect([failing(), failing(), failing(), failing({ isFinal: true })]).toEqual([1000, 2000, 4000, undefined])
    expect(story.action.status).toBe('pending_approval')
  })

  test.each([
    [1e16, 86_400_000],
    [-5, 0],
    [NaN, 0],
  ])('a wait of %d ms that a service asks for becomes %d', (againMs, waitMs) => {
    const story = given(ask({ notify }))
    step(story, 0, { outcome: 'progressed', againMs })
    expect(waitsMs(story)[0]).toBe(waitMs)
  })

  test('a step that is reported twice counts once', () => {
    const story = given(ask({ notify }))
    step(story, 0, { outcome: 'failed', code: 'down' })
    expect(step(story, 0, { outcome: 'failed', code: 'down' }, 0).types).toEqual([])
  })

  test('they stop for whoever has voted, and for all when the action ends', () => {
    const story = given(ask({ notify, quorum: 2 }), vote('dana'))
    expect(waitsMs(story)).toEqual({ 1: 0 })
    story.when(cancel())
    expect(waitsMs(story)).toEqual({})
  })

  test('a card that was posted as the answer came is brought up to date, and then left alone', () => {
    const story = given(ask({ notify }), vote('omar'))
    step(story, 1, { outcome: 'sent', follows: true, shown: 'pending' })
    expect(waitsMs(story)).toEqual({ 1: 0 })
    step(story, 1, { outcome: 'sent', shown: 'approved' })
    expect(waitsMs(story)).toEqual({})
  })

  test('a request that was given up still gets its reminder', () => {
    const story = given(ask({ notify: [notify[0]], remindAfterMs: 60_000 }))
    step(story, 0, { outcome: 'failed', code: 'push_unconfirmed', isFinal: true })
    expect(waitsMs(story)).toEqual({ 1: 60_000 })
  })

  test('a reminder counts from when the request went out, and there is only one', () => {
    const story = given(ask({ notify: [notify[0]], remindAfterMs: 60_000 })).after(30)
    step(story, 0, { outcome: 'sent' })
    expect(waitsMs(story)).toEqual({ 1: 60_000 })
    step(story.after(1), 1, { outcome: 'sent' })
    expect(waitsMs(story)).toEqual({})
  })
})

test('those whom an approval escalates to may decide only once it has', () => {
  const story = given(ask({ approvers: ['finance'], escalate: { afterMs: 600_000, approvers: ['legal'] } }))
  expect(story.after(9).when(vote('lee')).code).toBe('forbidden')
  expect(story.after(1).when(vote('lee')).types).toEqual(['approval.escalated', 'approval.resolved'])
})

test('escalation lets an unlisted person decide where any listed one already could', () => {
  const escalated = () => given(ask({ escalate: { afterMs: 60_000, approvers: ['requester'] } })).after(1)
  expect(['sam', 'lee'].map((name) => escalated().when(vote(name)).code)).toEqual([undefined, undefined])
})

describe('between actions', () => {
  const next = (story, number, command) => {
    const actionId = `act_main_${String(number).padStart(24, '0')}`
    story.when({ ...command, actionId })
    return story.states.get(actionId).status
  }

  test('a denial answers identical requests until its cool-down ends, and repeats do not prolong that', () => {
    const request = { ...ask({}, { repeatKey: 'key_same' }), cooldownMs: 600_000 }
    const story = given(request, vote('dana', 'denied'))
    expect([next(story.after(9), 1, request), next(story.after(1), 2, request)]).toEqual(['denied', 'pending_approval'])
  })

  test('a standing approval ends with its time, and never covers a negative or missing amount', () => {
    const standing = { key: 'key_kind', maxMs: 600_000, maxUses: 9, upTo: ['amount'] }
    const request = (amount) => ({ ...ask({ standing }), amounts: { amount } })
    const story = given(
      request(1),
      vote('dana', 'approved', { standing: { forMs: 600_000, maxUses: 9, upTo: { amount: 50 } } }),
    )
    const statuses = [50, -1, undefined].map((amount, index) => next(story, index, request(amount)))
    expect([...statuses, next(story.after(10), 9, request(1))]).toEqual([
      'capability_issued',
      ...Array(3).fill('pending_approval'),
    ])
  })

  test('an action that has started is not superseded', () => {
    const request = plan('allow', { supersedeKey: 'key_env' })
    const story = given(request, use('a'))
    next(story, 1, request)
    expect(story.action.status).toBe('executing')
  })
})

describe('who sees an action', () => {
  const { action } = given(ask({ approvers: ['finance'] }, { tenant: 'acme' }))

  test.each([
    [{ role: 'agent', name: 'bot' }, true],
    [{ role: 'agent', name: 'other' }, false],
    [{ role: 'agent', name: 'bot', tenant: 'globex' }, false],
    [{ role: 'approver', name: 'dana', person: people.dana }, true],
    [{ role: 'approver', name: 'lee', person: people.lee }, false],
    [{ role: 'auditor', name: 'audit' }, true],
    [{ role: 'operator', name: 'ops', tenant: 'globex' }, false],
  ])('%j: %s', (viewer, sees) => {
    expect(maySee(viewer, action)).toBe(sees)
  })

  test('any approver sees an allowed action once its outcome is unknown, and still has no vote on it', () => {
    const viewer = { role: 'approver', name: 'lee', person: people.lee }
    const story = given(plan('allow'), use('a'))
    expect(maySee(viewer, story.action)).toBe(false)
    expect(story.after(10).when(vote('lee'))).toMatchObject({ types: ['execution.unknown'], code: 'forbidden' })
    expect(maySee(viewer, story.action)).toBe(true)
  })

  test("another agent's action is refused exactly as one that does not exist", () => {
    const viewer = { role: 'agent', name: 'other' }
    for (const command of [cancel(viewer), use('a', { viewer }), use('a', { viewer, generation: 1 })]) {
      expect(given(plan('allow')).when(command).transition).toEqual(given().when(command).transition)
    }
  })
})
