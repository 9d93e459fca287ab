import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { Draft } from '#lifecycle'
import { commands, MINUTE, START, Story } from './story.js'

const idOf = (n) => `act_main_${String(n).padStart(24, '0')}`
const decimal = (cents) => `${Math.floor(cents / 100)}.${String(cents % 100).padStart(2, '0')}`
const fitted = (story, n, charges) =>
  !story.when({ ...commands.plan('allow'), actionId: idOf(n), charges }).transition.needsClearance

const LIMIT = 100
// A step of this window is one minute, so in whole minutes the model needs no rounding.
const WINDOW = 100
const ACTION_TTL = 60
const windows = { windowed: WINDOW, forever: undefined }

const step = fc.oneof(
  {
    weight: 2,
    arbitrary: fc.record({
      type: fc.constant('plan'),
      key: fc.constantFrom(...Object.keys(windows)),
      cents: fc.nat(60),
    }),
  },
  fc.record({ type: fc.constantFrom('cancel', 'run', 'fail', 'abort'), which: fc.nat() }),
  fc.record({ type: fc.constant('wait'), minutes: fc.constantFrom(1, 39, 40, 60, 99, 100) }),
)

test('a call fits exactly when a plain sum says so, and a replay gives the same state', async () => {
  const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
    const story = new Story()
    const model = []
    let now = 0
    for (const { type, key, cents, which, minutes } of steps) {
      if (type === 'plan') {
        const counted = model.filter(
          (held) => held.key === key && !held.isReleased && now < held.at + (windows[key] ?? Infinity),
        )
        const fits = counted.reduce((sum, held) => sum + held.cents, cents) <= LIMIT
        const charge = {
          key,
          amount: decimal(cents),
          limit: decimal(LIMIT),
          windowMs: windows[key] && windows[key] * MINUTE,
        }
        expect(fitted(story, model.length, [charge])).toBe(fits)
        if (fits) model.push({ key, cents, at: now, isOpen: true })
      } else if (type === 'wait') {
        story.after(minutes)
        now += minutes
        model.forEach((held, n) => {
          story.when({ ...commands.tick(), actionId: idOf(n) })
          if (held.isOpen && now >= held.at + ACTION_TTL) Object.assign(held, { isOpen: false, isReleased: true })
        })
      } else if (model.length > 0) {
        const n = which % model.length
        const history = {
          cancel: [commands.cancel()],
          run: [commands.use('a'), commands.report('a')],
          fail: [commands.use('a'), commands.report('a', 'failed')],
          abort: [commands.use('a', { checksFollow: true }), commands.start('a', 'authorizer_failed')],
        }
        for (const command of history[type]) story.when({ ...command, actionId: idOf(n) })
        if (model[n].isOpen)
          Object.assign(model[n], { isOpen: false, isReleased: type === 'cancel' || type === 'abort' })
      }
    }
    const replay = new Draft({ action() {}, entry() {} })
    for (const receipt of JSON.parse(JSON.stringify(story.receipts))) replay.apply(receipt)
    for (const key of Object.keys(windows)) expect(replay.entry(key)).toEqual(story.states.get(key))
  })
  await fc.assert(property, { seed: 4, numRuns: 200 })
})

test('a call that is past one of its limits is charged to neither', () => {
  const story = new Story()
  const charges = (amount) => [
    { key: 'calls', amount: '1', limit: '1' },
    { key: 'amount', amount, limit: '10' },
  ]
  expect(['11', '10', '0'].map((amount, n) => fitted(story, n, charges(amount)))).toEqual([false, true, false])
})

test('a busy budget stays small, and a charge never stops counting early', () => {
  const story = new Story()
  for (let n = 0; n < 1000; n++) {
    story.nowMs = START + n * 777
    fitted(story, n, [{ key: 'busy', amount: '1', limit: '1000', windowMs: 5 * MINUTE }])
    expect(story.states.get('busy').spending.parts.length).toBeLessThanOrEqual(101)
  }
  for (const { at, data } of story.receipts.filter(({ type }) => type === 'budget.reserved')) {
    const countsMs = Date.parse(data.charges[0].until) - Date.parse(at)
    expect(countsMs >= 5 * MINUTE && countsMs < 5.05 * MINUTE).toBe(true)
  }
})
