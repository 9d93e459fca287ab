import { afterEach, beforeEach, expect, jest, test } from '@jest/globals'
import * as fc from 'fast-check'
import { Dispatcher } from '../../dist/services/action-ledger/deadlines/dispatcher.js'

beforeEach(() => void jest.useFakeTimers())
afterEach(() => void jest.useRealTimers())

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/** One hosted tool's lane, in simulated time: the order of a query, a commit and an answer cannot be forced on real servers. */
function lane({ queryMs, jobMs }) {
  const actions = new Map()
  const waiting = () => [...actions.values()].filter(({ status }) => status === 'approved')
  let projected = []
  const ending = new AbortController()
  const call = async (_operation, json) => {
    await sleep(jobMs)
    actions.get(JSON.parse(json).actionId).status = 'succeeded'
    return true
  }
  const dispatcher = new Dispatcher(
    {
      signal: ending.signal,
      end: (error) => ending.abort(error),
      runtime: { caller: { call } },
      rows: { earliestJobs: (_lane, limit) => ({ rows: projected.slice(0, limit) }) },
    },
    {
      sync: async () =>
        (projected = waiting().map(({ actionId: id, updatedAt }) => ({ id, atMs: Date.parse(updatedAt) }))),
      checked: (read) => sleep(queryMs).then(read),
    },
    { submit: async ({ actionId }) => ({ transition: { action: actions.get(actionId) } }) },
  )
  const approve = (count) =>
    Array.from({ length: count }, () => {
      const plan = { tool: 'refund', hosted: true }
      const action = {
        actionId: `${actions.size}`,
        status: 'approved',
        updatedAt: new Date().toISOString(),
        plan,
        deliveries: [],
      }
      actions.set(action.actionId, action)
      dispatcher.note(action)
      return action
    })
  return { approve, waiting, end: () => ending.abort() }
}

test('every job of a burst is done, whenever the burst falls among the queries for the backlog', async () => {
  const pace = fc.record({ queryMs: fc.integer({ min: 1, max: 50 }), jobMs: fc.integer({ min: 1, max: 50 }) })
  const bursts = fc.array(fc.tuple(fc.integer({ min: 1, max: 300 }), fc.nat(60)), { minLength: 1, maxLength: 3 })
  await fc.assert(
    fc.property(pace, bursts, async (times, plan) => {
      const { approve, waiting, end } = lane(times)
      for (const [count, pauseMs] of plan) {
        approve(count)
        await jest.advanceTimersByTimeAsync(pauseMs)
      }
      await jest.advanceTimersByTimeAsync(5000)
      end()
      expect(waiting().length).toBe(0)
    }),
    { seed: 100, numRuns: 30 },
  )
})

test('a backlog is worked off while new jobs keep more than half of the lane busy', async () => {
  const { approve, end } = lane({ queryMs: 5, jobMs: 1000 })
  let burst
  for (let tenth = 0; tenth < 150; tenth++) {
    approve(7)
    if (tenth === 20) burst = approve(130)
    await jest.advanceTimersByTimeAsync(100)
  }
  end()
  expect(burst.filter(({ status }) => status === 'approved').length).toBe(0)
})

test('a round that is overdue sets no negative timer, of which Node would warn in the log', async () => {
  const timers = jest.spyOn(globalThis, 'setTimeout')
  const { approve, end } = lane({ queryMs: 5, jobMs: 5 })
  approve(300)
  await jest.advanceTimersByTimeAsync(1000)
  end()
  expect(Math.min(...timers.mock.calls.map(([, ms]) => ms))).toBe(0)
  timers.mockRestore()
})
