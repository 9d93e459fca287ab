import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { protocol } from '@electric-sql/pglite'
import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { startPostgres } from '#embedded'
import { afterTest, tempFolder } from '../embedded/helpers.js'
import { eventually } from '../support/gate.js'
import { sql } from '../support/separate.js'
import { damagedBytes, fuzz } from './fuzz.js'

const { serialize } = protocol
const insert = 'INSERT INTO kept VALUES (1), (1)'
const samples = [
  serialize.query('BEGIN'),
  serialize.query(insert),
  serialize.parse({ text: insert }),
  serialize.parse({ text: 'SELECT $1::int' }),
  serialize.bind({}),
  serialize.bind({ values: ['1'] }),
  serialize.describe({ type: 'P' }),
  serialize.execute({}),
  serialize.close({ type: 'S' }),
  serialize.flush(),
  serialize.sync(),
]

/** Cutting bytes into messages is pglite-socket's work, so the length stays right. What is in a message need not. */
function damaged(message) {
  return damagedBytes(message.subarray(5)).map((body) => {
    const whole = Buffer.concat([message.subarray(0, 5), body])
    whole.writeInt32BE(body.length + 4, 1)
    return whole
  })
}

test('a client that sends anything, and leaves anywhere, keeps no other from the database and commits no half', async () => {
  const folder = tempFolder()
  const server = await startPostgres({ folder: join(folder, 'db'), socketFolder: folder, onProblem: () => {} })
  afterTest(() => server.stop())
  await sql(server.url, 'CREATE TABLE kept (n int); INSERT INTO kept VALUES (7), (7)')

  const message = fc.oneof(
    { arbitrary: fc.constantFrom(...samples), weight: 3 },
    fc.constantFrom(...samples).chain(damaged),
  )
  await fuzz(
    fc.tuple(fc.array(message, { minLength: 1, maxLength: 8 }), fc.nat(8)),
    async ([messages, lost]) => {
      const socket = connect(join(folder, '.s.PGSQL.5432')).on('error', () => {})
      socket.write(serialize.startup({ user: 'postgres', database: 'postgres' }))
      await once(socket, 'data')
      const bytes = Buffer.concat(messages)
      socket.end(bytes.subarray(0, bytes.length - lost)).resume()
      await once(socket, 'close')
      const [{ rows, old }] = await eventually(() =>
        sql(server.url, 'SELECT count(*)::int AS rows, (count(*) FILTER (WHERE n = 7))::int >= 2 AS old FROM kept'),
      )
      expect([rows % 2, old]).toEqual([0, true])
    },
    15,
  )
})
