import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import pg from 'pg'
import { ActionList, Database } from '#read-model'
import { startRealPostgres } from '../support/postgres.js'

const viewer = { role: 'approver', name: 'dana', person: { name: 'dana', groups: ['finance'] } }

let postgres, database
beforeAll(async () => {
  postgres = await startRealPostgres()
  database = await Database.connect(postgres.url, 1)
  await database.migrate()
  await database.query(`
    INSERT INTO holdpoint_actions (id, stream, status, agent, tool, requester, asked_hash, audience, created_at, state, mac)
    SELECT n, 'main', CASE WHEN n <= 20000 THEN 'pending_approval' ELSE 'succeeded' END, 'bot', 'pay', 'sam', '',
           '{finance}', to_timestamp(n), json_build_object('action', n), ''
    FROM generate_series(1, 25000) AS n`)
  await database.query('ANALYZE')
})
afterAll(async () => {
  await database.stop()
  await postgres.stop()
})

test.each([
  [{ status: 'pending_approval' }, [20000, 19999]],
  [{ awaiting: true }, [20000, 19999]],
  [{ awaiting: true, after: { createdAt: new Date(3000).toISOString(), actionId: '3' } }, [2, 1]],
])('a page of an old backlog reads none of the actions that have ended since: %j', async (filter, expected) => {
  const sent = jest.spyOn(pg.Client.prototype, 'query')
  expect(await new ActionList(database).find({ viewer, limit: 2, ...filter })).toEqual(expected)
  const [sql, values] = sent.mock.lastCall
  sent.mockRestore()
  const plan = JSON.stringify(await database.query(`EXPLAIN ANALYZE ${sql}`, values))
  expect(plan).toMatch(/Index Scan.*rows=2 loops=1/)
  expect(plan).not.toMatch(/Rows Removed|Sort/)
})
