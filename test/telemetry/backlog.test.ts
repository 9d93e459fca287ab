import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { Database } from '#read-model'
import { scrape } from '#telemetry'
import { Census } from '../../dist/services/gateway/census/census.js'
import { eventually } from '../support/gate.js'
import { startRealPostgres } from '../support/postgres.js'
import { samplesOf } from './helpers.js'

const HOUR_S = 3600
let postgres, database

// A gate in trouble, as its stores show it. The log is a stand-in here: ten commits, each of them an hour old.
beforeAll(async () => {
  postgres = await startRealPostgres()
  database = await Database.connect(postgres.url, 1)
  await database.migrate()
  await database.query(`
    INSERT INTO holdpoint_positions (stream, commit_seq, receipt_seq, hash, mac) VALUES ('main', 7, 7, '', ''), ('idle', 10, 10, '', '');
    INSERT INTO holdpoint_actions (id, stream, status, agent, tool, requester, asked_hash, created_at, due_at, state, mac)
      SELECT 'a' || n, 'main', 'pending_approval', 'bot', 't', 'sam', '', now() - interval '3 hours', now() - interval '2 hours', '', ''
      FROM generate_series(1, 12345) AS n;
    INSERT INTO holdpoint_jobs (action_id, lane, stream, due_at) VALUES
      ('a1', 'email', 'main', now() + interval '1 hour'),
      ('a1', 'tool:named-by-a-caller', 'main', now() - interval '4 hours'),
      ('a2', 'tool:other', 'main', now() - interval '1 hour')`)
  const jetStream = {
    read: async () => ({ at: new Date(Date.now() - HOUR_S * 1000) }),
    streamsUnder: async () => [],
  }
  const log = { streams: async () => ['idle', 'main'], lastCommit: async () => 10 }
  new Census({ jetStream, config: { settings: { agents: {} } } } as any, log as any, database)
})
afterAll(async () => {
  await database?.stop()
  await postgres?.stop()
})

const samples = async () => samplesOf(await scrape())
const PENDING = 'holdpoint_actions{status="pending_approval"}'

test('more actions than a page holds are counted exactly, as their number rises and falls', async () => {
  await eventually(async () => (await samples())[PENDING] === 12_345)
  await database.query(`UPDATE holdpoint_actions SET status = 'expired' WHERE substr(id, 2)::int > 10000`)
  await eventually(async () => (await samples())[PENDING] === 10_000)
})

test('what is late is reported by how late it is, under no name that a caller chose', async () => {
  const found = await samples()
  const hours = Object.entries(found).map(([series, seconds]) => [series, Math.round(seconds / HOUR_S)])
  expect(Object.fromEntries(hours)).toMatchObject({
    'holdpoint_oldest_action_seconds{status="pending_approval"}': 3,
    'holdpoint_deadline_overdue_seconds{stream="main"}': 2,
    'holdpoint_job_overdue_seconds{channel="tool"}': 4,
    'holdpoint_projection_lag_seconds{stream="main"}': 1,
  })
  expect(found).toMatchObject({
    'holdpoint_deadline_overdue_seconds{stream="idle"}': 0,
    'holdpoint_job_overdue_seconds{channel="email"}': 0,
    'holdpoint_projection_lag_commits{stream="main"}': 3,
    'holdpoint_projection_lag_seconds{stream="idle"}': 0,
  })
  expect(Object.keys(found).join()).not.toContain('named-by-a-caller')
})

test('without the read model a scrape says so, and gives no old value for a present one', async () => {
  await database.query('DROP TABLE holdpoint_positions')
  const found = await samples()
  expect(found).toMatchObject({
    'holdpoint_dependency_up{dependency="postgres"}': 0,
    'holdpoint_dependency_up{dependency="nats"}': 1,
    'holdpoint_log_commits{stream="main"}': 10,
  })
  expect(Object.keys(found).filter((series) => /^holdpoint_(actions|projection)/.test(series))).toEqual([])
})
