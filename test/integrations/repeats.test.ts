import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { Repeats } from '#repeats'
import { turn, WIRING } from '../promises/helpers.js'
import { configSource, TestGate } from '../support/gate.js'

let gate, bot
beforeAll(async () => {
  const rules = "[deny('shell', { when: () => knobs().frozen === true }), allow('shell')]"
  gate = await TestGate.start(configSource(`{ agents: { bot: {} }, policy: { rules: ${rules} } }`, WIRING))
  bot = await gate.connect('agent', 'bot')
})
afterAll(() => gate?.dispose())

const request = (command) => ({ tool: 'shell', input: { command }, user: 'sam' })
/** As each call of the hook is: by a process that remembers nothing. */
const afresh = async (command) =>
  (
    await new Repeats().call(
      () => bot,
      request(command),
      () => 'ok',
    )
  ).status

test('a call finds the end of its series at once, past old denials and any number of other calls', async () => {
  expect(await afresh('status')).toBe('ran')
  turn(gate, { frozen: true })
  expect(await afresh('status')).toBe('denied')
  turn(gate, {})
  // For a moment, a denial also answers a retry.
  await sleep(2000)
  for (let count = 0; count < 10; count++) expect(await afresh('status')).toBe('ran')
  await Promise.all(Array.from({ length: 600 }, (_, index) => bot.prepareAction(request(`other ${index}`))))

  const call = jest.spyOn(bot.session, 'call')
  expect(await afresh('status')).toBe('ran')
  expect(call.mock.calls.filter(([operation]) => operation === 'prepare')).toHaveLength(2)
})
