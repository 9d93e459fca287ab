import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { dueAt, evolve } from '#lifecycle'
import { commands, people, Story } from './story.js'

const { plan, vote, resume, use, start, report, settle, cancel, tick } = commands
const one = fc.constantFrom
const attempt = one('a', 'b')
const outcome = one('succeeded', 'failed')
const weighted = (weight, arbitrary) => ({ weight, arbitrary })

const planning = fc
  .record({
    effect: one('ask', 'ask', 'allow', 'deny'),
    quorum: one(1, 2),
    user: one('sam', 'dana'),
    callId: one('p', 'q'),
    runningAs: one(undefined, undefined, 'a', 'b'),
  })
  .map(({ effect, quorum, ...facts }) => plan(effect, { terms: { quorum, approvers: ['finance'] }, ...facts }))

const using = fc
  .tuple(
    attempt,
    fc.record({
      generation: one(undefined, undefined, 1, 2),
      presentedHash: one(undefined, 'reviewed', 'changed'),
      checksFollow: fc.boolean(),
      policy: fc.oneof(weighted(6, one(undefined)), weighted(1, one({ effect: 'deny', rule: 1 }))),
    }),
  )
  .map(([name, options]) => use(name, options))

const command = fc.oneof(
  weighted(1, planning),
  weighted(
    8,
    fc
      .tuple(one(...Object.keys(people)), one('approved', 'approved', 'approved', 'denied'))
      .map(([name, decision]) => vote(name, decision)),
  ),
  weighted(3, one('r', 's', 't').map(resume)),
  weighted(8, using),
  weighted(
    3,
    fc
      .tuple(attempt, one(undefined, undefined, 'authorizer_denied', 'authorizer_failed'))
      .map(([name, refusal]) => start(name, refusal)),
  ),
  weighted(
    3,
    fc.tuple(attempt, outcome).map(([name, status]) => report(name, status)),
  ),
  weighted(2, outcome.map(settle)),
  weighted(1, one(cancel(), tick())),
)

/** Each step may come twice, and the clock may jump either way before it. */
const step = fc.record({
  command,
  isRepeated: fc.boolean(),
  minutes: fc.oneof(weighted(6, one(0)), weighted(2, fc.integer({ min: -15, max: 30 }))),
})
const history = fc.tuple(planning, fc.array(step, { minLength: 5, maxLength: 40, size: 'max' }))

const stored = (value) => JSON.parse(JSON.stringify(value))

test('random commands, duplicates and clock jumps keep every invariant, and replay gives the same state', async () => {
  const reached = new Set()
  await fc.assert(
    fc.property(history, ([first, steps]) => {
      const story = new Story()
      const toldToGo = new Set()
      story.when(first)
      for (const { command, isRepeated, minutes } of steps) {
        story.after(minutes)
        const before = story.action
        const snapshot = JSON.stringify(before)
        const { code, transition } = story.when(command)
        expect(JSON.stringify(before)).toBe(snapshot)
        if (isRepeated) expect(story.when(command).types).toEqual([])

        const isGo =
          (command.type === 'use' || command.type === 'start') && !code && transition.action.execution.started
        if (isGo) toldToGo.add(command.attempt)
        if (isGo) expect(command.presentedHash).not.toBe('changed')
        // Whatever is not yet over has a deadline, and has not outlived it.
        const isOver = ['denied', 'expired', 'cancelled', 'succeeded', 'failed', 'unknown'].includes(
          story.action.status,
        )
        expect(isOver || Date.parse(dueAt(story.action)) > story.nowMs).toBe(true)
        reached.add(story.action.status)
      }

      const of = (...types) => story.receipts.filter(({ type }) => types.includes(type))
      const [consumed, ...again] = of('capability.consumed')
      expect([again.length, of('execution.started').length <= 1, toldToGo.size <= 1]).toEqual([0, true, true])
      if (consumed) expect(consumed.at < story.action.expiresAt).toBe(true)
      if (of('capability.issued').length > 0 && first.policy.effect !== 'allow') {
        const votes = of('approval.voted', 'approval.resolved').map(({ data }) => data)
        const entitled = ['dana', 'omar'].filter((name) => name !== first.plan.user)
        expect(votes.every(({ decision, approver }) => decision === 'approved' && entitled.includes(approver))).toBe(
          true,
        )
        expect(new Set(votes.map(({ approver }) => approver)).size).toBe(first.terms.quorum)
      }
      // As the ledger does it: receipts come back from the log, and states from the read model, both as JSON.
      const replayed = story.receipts.reduce((state, receipt) => stored(evolve(state, stored(receipt))), undefined)
      expect(replayed).toEqual(stored(story.action))
    }),
    { seed: 20_300_101, numRuns: 1000 },
  )
  expect(reached.size).toBe(10)
})
