import { afterEach, expect, jest, test } from '@jest/globals'
import { EventDesk } from '../../dist/libs/transport/event-desk.js'

afterEach(() => jest.useRealTimers())

test('an event in hand is reported as in progress, is not taken twice, and is let go when it is finished', () => {
  jest.useFakeTimers()
  const said = []
  const message = (count) => ({ reply: `$JS.ACK.S.c.${count}.7.1.0.0`, respond: (text) => said.push(text) })
  const desk = new EventDesk()
  const [delivery] = desk.open(message(1))
  jest.advanceTimersByTime(3000)
  expect(desk.open(message(2))).toEqual([])
  delivery.finish(true)
  jest.advanceTimersByTime(3000)
  expect(said).toEqual(['+WPI', '+WPI', '+ACK'])
})
