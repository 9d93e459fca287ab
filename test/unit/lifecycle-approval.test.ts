import { describe, expect, test } from '@jest/globals'
import { deliveryDueAt, maySee } from '#lifecycle'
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
  const delivered = (story, failures, code?) =>
    story.when({ type: 'delivered', approvalId: story.action.approval.approvalId, failures, code })
  const waitMs = (story) => Date.parse(deliveryDueAt(story.action)) - story.nowMs

  test('a failure decides nothing, and is retried later each time', () => {
    const story = given(ask({ deliver: true }))
    const waits = [0, 1, 2].map((failures) => (delivered(story, failures, 'hook_failed'), waitMs(story)))
    expect(waits).toEqual([1000, 2000, 4000])
    expect(story.action.status).toBe('pending_approval')
  })

  test('a report that comes twice counts once', () => {
    const story = given(ask({ deliver: true }))
    delivered(story, 0, 'hook_failed')
    expect(delivered(story, 0, 'hook_failed').types).toEqual([])
  })

  test('they stop when the action is cancelled', () => {
    expect(deliveryDueAt(given(ask({ deliver: true }), cancel()).action)).toBeUndefined()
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

  test("another agent's action is refused exactly as one that does not exist", () => {
    const viewer = { role: 'agent', name: 'other' }
    for (const command of [cancel(viewer), use('a', { viewer }), use('a', { viewer, generation: 1 })]) {
      expect(given(plan('allow')).when(command).transition).toEqual(given().when(command).transition)
    }
  })
})
