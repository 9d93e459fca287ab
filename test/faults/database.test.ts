import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { Database } from '#read-model'
import { startRealPostgres } from '../support/postgres.js'

const READY_FOR_QUERY = Buffer.from('Z\0\0\0\x05I')

let postgres, relay, database
let onGreeting

/** With `onGreeting` set, the next connection hears nothing until the server has hung up, and then all of it at once. */
function relayTo(port) {
  return createServer((client) => {
    const server = client.on('error', () => {}).pipe(connect(port, '127.0.0.1'))
    server.on('error', () => client.destroy())
    const interrupt = onGreeting
    onGreeting = undefined
    if (!interrupt) return server.pipe(client)
    const held = []
    server.on('data', (bytes) => held.push(bytes) && bytes.includes(READY_FOR_QUERY) && interrupt())
    server.on('end', () => client.end(Buffer.concat(held)))
  })
}

beforeAll(async () => {
  postgres = await startRealPostgres()
  const url = new URL(postgres.url)
  relay = relayTo(Number(url.port)).listen(0, '127.0.0.1')
  await once(relay, 'listening')
  url.port = relay.address().port
  database = await Database.connect(url.href, 2)
})

afterAll(async () => {
  await database.stop()
  relay.close()
  await postgres.stop()
})

test('a server that stops just as it accepts a connection fails the query, and not the process', async () => {
  const stopped = new Promise((resolve) => (onGreeting = () => resolve(postgres.pause())))
  // The first takes the pool's idle connection, so that the second needs a new one.
  const outcomes = await Promise.allSettled([database.query('SELECT pg_sleep(60)'), database.query('SELECT')])
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual(['unavailable', 'unavailable'])
  await stopped
  await postgres.resume()
  expect(await database.query('SELECT 1 AS one')).toEqual([{ one: 1 }])
})
