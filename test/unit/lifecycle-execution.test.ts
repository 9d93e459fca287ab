import { describe, expect, test } from '@jest/globals'
import { EIGHT_RECEIPTS } from '../promises/helpers.js'
import { commands, given } from './story.js'

const { plan, vote, resume, use, start, report, settle, cancel, tick } = commands
const approved = [plan('ask'), vote('dana')]

test('an approved action leaves exactly eight receipts', () => {
  expect(given(...approved, use('a'), report('a')).receipts.map(({ type }) => type)).toEqual(EIGHT_RECEIPTS)
})

describe('a plan that names its attempt', () => {
  const atOnce = (runningAs) => plan('allow', { runningAs })

  test('leaves the same receipts as a plan and a use', () => {
    const typesOf = ({ receipts }) => receipts.map(({ type }) => type)
    expect(typesOf(given(atOnce('a')))).toEqual(typesOf(given(plan('allow'), use('a'))))
    expect(given(atOnce('a')).action.execution).toMatchObject({ attempt: 'a', started: true })
  })

  test.each([
    ['has started', [atOnce('a')]],
    ["has another caller's capability", [plan('allow')]],
    ['was approved by a person', approved],
    ['is pending', [plan('ask')]],
    ['was denied', [plan('deny')]],
    ['was cancelled', [plan('allow'), cancel()]],
  ])('does not start an earlier action that %s', (_, history) => {
    expect(given(...history).when(atOnce('b')).types).not.toContain('capability.consumed')
  })
})

describe('capabilities', () => {
  test('there is none while the action is pending', () => {
    const story = given(plan('ask'))
    expect(story.when(resume('r'))).toMatchObject({ types: [], generation: undefined })
    expect(story.when(use('a'))).toMatchObject({ types: [], code: 'not_ready' })
  })

  test('resuming voids the one before', () => {
    const story = given(...approved, resume('first'), resume('second'))
    expect(story.when(use('a', { generation: 1 })).code).toBe('capability_invalid')
    expect(story.when(use('a', { generation: 2 })).types).toEqual(['capability.consumed', 'execution.started'])
  })

  test('a repeat of a call gets its capability again, or hears that it was superseded', () => {
    const story = given(...approved, resume('first'))
    expect(story.when(resume('first'))).toMatchObject({ types: [], generation: 1 })
    story.when(resume('second'))
    expect(story.when(resume('first'))).toMatchObject({ types: [], code: 'capability_invalid' })
  })

  test('one that has expired leaves the approval good', () => {
    const story = given(...approved, resume('first')).after(5)
    expect(story.when(use('a', { generation: 1 }))).toMatchObject({
      types: ['capability.expired'],
      code: 'capability_invalid',
    })
    expect(story.when(resume('second')).generation).toBe(2)
  })

  test('one never outlives its action', () => {
    const story = given(...approved).after(58)
    story.when(resume('late'))
    expect(story.after(2).when(use('a', { generation: 1 }))).toMatchObject({
      types: ['action.expired'],
      code: 'capability_invalid',
    })
  })

  test('cancelling voids it', () => {
    expect(given(...approved, resume('r'), cancel()).when(use('a', { generation: 1 })).code).toBe('capability_invalid')
  })

  test('a loop cannot make one history grow without end, and the action can still run', () => {
    const story = given(...approved)
    const codes = Array.from({ length: 1100 }, (_, index) => story.when(resume(`call-${index}`)).code)
    expect([codes[0], codes.at(-1), story.receipts.length]).toEqual([undefined, 'limit_reached', 1000])
    expect(story.when(use('a')).types).toContain('execution.started')
  })
})

describe('use', () => {
  test('only the attempt that consumed it hears "go" again, and only while it is executing', () => {
    const story = given(plan('allow'), use('a'))
    expect(story.when(use('a'))).toMatchObject({ types: [], code: undefined })
    expect(story.when(use('b')).code).toBe('not_ready')
    expect(story.when(use('b', { generation: 1 })).code).toBe('capability_invalid')
    story.when(report('a'))
    expect(story.when(use('a')).code).toBe('not_ready')
  })

  test('a changed input leaves one deny receipt, and the capability good', () => {
    const story = given(plan('allow'))
    const changed = use('a', { generation: 1, presentedHash: 'changed' })
    expect(story.when(changed)).toMatchObject({ types: ['execution.denied'], code: 'input_changed' })
    expect(story.when(changed)).toMatchObject({ types: [], code: 'input_changed' })
    expect(story.when(use('b', { generation: 1, presentedHash: 'reviewed' })).code).toBeUndefined()
  })

  test('the input as it was supplied is accepted too', () => {
    expect(given(plan('allow', { suppliedHash: 'raw' })).when(use('a', { presentedHash: 'raw' })).code).toBeUndefined()
  })

  test('without a clearance nothing is consumed', () => {
    const { types, transition } = given(plan('allow')).when(use('a', { clearance: undefined }))
    expect([types, transition.needsClearance]).toEqual([[], true])
  })

  test.each([
    ['a rule that denies stops it', { effect: 'deny', rule: 2 }, 'denied'],
    ['a rule that fails stops only this attempt', { effect: 'deny', rule: 2, code: 'policy_failed' }, 'approved'],
    ['a rule that now asks others leaves it good', { effect: 'ask', rule: 2 }, 'executing'],
    ['the fallback leaves it good', { effect: 'deny' }, 'executing'],
  ])('%s', (_name, policy, status) => {
    expect(given(...approved, use('a', { policy })).action.status).toBe(status)
  })
})

describe('the authorizer at use', () => {
  const consumed = [plan('allow'), use('a', { checksFollow: true })]

  test.each([
    [undefined, ['authorization.checked', 'execution.started'], 'executing'],
    ['authorizer_denied', ['action.denied'], 'denied'],
    ['authorizer_failed', ['execution.aborted'], 'failed'],
  ])('%s', (refusal, types, status) => {
    const story = given(...consumed)
    expect(story.when(start('a', refusal)).types).toEqual(types)
    expect(story.action.status).toBe(status)
  })

  test('an attempt that never started fails, and is not unknown', () => {
    const story = given(...consumed).after(10)
    expect(story.when(tick()).types).toEqual(['execution.aborted'])
    expect([story.when(start('a')).code, story.when(report('a')).code]).toEqual(['not_ready', 'outcome_conflict'])
  })
})

describe('outcomes', () => {
  const silent = () => given(plan('allow'), use('a')).after(10)

  test('only the attempt that started reports, and only one way', () => {
    const story = given(plan('allow'), use('a'))
    expect(story.when(report('b')).code).toBe('outcome_conflict')
    expect(story.when(report('a', 'failed')).types).toEqual(['execution.failed'])
    expect(story.when(report('a', 'failed'))).toMatchObject({ types: [], code: undefined })
    expect(story.when(report('a')).code).toBe('outcome_conflict')
  })

  test('silence makes it unknown, and nothing runs it again', () => {
    const story = silent()
    expect(story.when(use('a'))).toMatchObject({ types: ['execution.unknown'], code: 'not_ready' })
    expect(story.when(resume('r')).generation).toBeUndefined()
  })

  test('a late report is accepted', () => {
    expect(silent().when(report('a')).types).toEqual(['execution.unknown', 'execution.succeeded'])
  })

  test('an operator settles only what is unknown', () => {
    expect(given(plan('allow'), use('a')).when(settle('failed')).code).toBe('outcome_conflict')
    const story = silent()
    story.when(settle('failed'))
    expect(story.action).toMatchObject({ status: 'failed', ending: { by: 'ops', code: 'settled' } })
  })

  test('it is too late to cancel what has started', () => {
    expect(given(plan('allow'), use('a')).when(cancel()).types).toEqual([])
  })
})
