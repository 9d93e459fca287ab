import { once } from 'node:events'
import { createServer } from 'node:net'
import { afterEach, expect, jest, test } from '@jest/globals'
import { Bus } from '#nats'
import { eventually } from '../support/gate.js'

const INFO = `INFO ${JSON.stringify({ version: '2.10.27', proto: 1, max_payload: 2 ** 22 })}\r\n`

let server, bus, sockets

/** A stand-in for nats-server, which can be made silent at an exact moment. It greets all but the connections named. */
async function connectTo(ungreeted = []) {
  sockets = []
  server = createServer((socket) => {
    socket.on('error', () => {}).on('data', (bytes) => bytes.includes('PING') && socket.write('PONG\r\n'))
    if (!ungreeted.includes(sockets.push(socket) - 1)) socket.write(INFO)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `nats://127.0.0.1:${server.address().port}`
  bus = await Bus.connect({ url, user: 'user', password: 'password', timeoutMs: 1500 })
  const onReconnect = jest.fn()
  bus.onReconnect(onReconnect)
  return () => eventually(() => onReconnect.mock.calls.length > 0)
}

afterEach(async () => {
  jest.restoreAllMocks()
  await bus.close()
  for (const socket of sockets) socket.destroy()
  server.close()
})

test('a socket whose server never greeted it is closed, so that it cannot come to life beside the next', async () => {
  const reconnected = await connectTo([1])
  sockets[0].destroy()
  await reconnected()
  await eventually(() => sockets[1].destroyed)
  expect(sockets.at(-1).destroyed).toBe(false)
})

test('a server that takes no more bytes can be left', async () => {
  const reconnected = await connectTo()
  sockets[0].pause()
  for (let count = 0; count < 16; count++) bus.publish('subject', 'x'.repeat(2 ** 21))
  // The same way out as after unanswered pings.
  await bus.connection.reconnect()
  await reconnected()
  expect(bus.isConnected).toBe(true)
})

test('a clock that is set back does not put off reconnecting', async () => {
  const reconnected = await connectTo()
  const { now } = Date
  jest.spyOn(Date, 'now').mockImplementation(() => now() - 3_600_000)
  sockets[0].destroy()
  await reconnected()
  expect(bus.isConnected).toBe(true)
})
