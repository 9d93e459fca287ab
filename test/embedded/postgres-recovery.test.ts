import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, expect, test } from '@jest/globals'
import type pg from 'pg'
import { startPostgres } from '#embedded'
import { afterTest, connectTo, type Host, setEnv, startHost, tempFolder, until, valueOf } from './helpers.js'

const HAS_TABLE = `SELECT to_regclass('kept') IS NOT NULL`
let socketFolder: string
let folder: string
let problems: string[]

beforeEach(() => {
  socketFolder = tempFolder()
  folder = join(socketFolder, 'db')
  problems = []
})

async function start(): Promise<{ url: string; client: pg.Client; stop(): Promise<void> }> {
  const server = await startPostgres({ folder, socketFolder, onProblem: (line) => problems.push(line) })
  afterTest(() => server.stop())
  return { ...server, client: await connectTo(server.url) }
}

function startElsewhere(): Host {
  const options = JSON.stringify({ folder, socketFolder })
  return startHost(`console.log((await embedded.startPostgres({ ...${options}, onProblem: console.log })).url)`)
}

async function reconnect(url: string): Promise<pg.Client> {
  let client: pg.Client | undefined
  await until(async () => (client = await connectTo(url).catch(() => undefined)))
  return client!
}

test('starts in an empty folder, and keeps its rows over a stop', async () => {
  mkdirSync(folder)
  const first = await start()
  await first.client.query('CREATE TABLE kept AS SELECT 7 AS n')
  await first.stop()
  expect(readdirSync(socketFolder)).toEqual(['db'])
  expect(await valueOf((await start()).client, 'SELECT n FROM kept')).toBe(7)
  expect(problems).toEqual([])
})

test('keeps every answered write, and no half of one, over kill -9', async () => {
  let answered = 0
  for (const delayMs of [150, 400]) {
    const host = startElsewhere()
    const client = await connectTo(await host.nextLine())
    await client.query('CREATE TABLE IF NOT EXISTS kept (id serial PRIMARY KEY, body text)')
    const insert = `INSERT INTO kept (body) SELECT repeat('x', 1000) FROM generate_series(1, 500) RETURNING 1`
    await client.query(insert)
    answered += 500
    setTimeout(() => host.kill(), delayMs)
    while (await valueOf(client, insert).catch(() => false)) answered += 500
    await host.kill()
  }
  const count = await valueOf((await start()).client, 'SELECT count(*)::int FROM kept')
  expect([0, 500, 1000]).toContain(count - answered)
  expect(problems).toEqual([])
})

test('comes back after kill -9 during the first initdb', async () => {
  setEnv({ XDG_CACHE_HOME: tempFolder() })
  const host = startElsewhere()
  await until(() => existsSync(join(`${folder}.draft`, 'PG_VERSION')))
  await host.kill()
  expect(await valueOf((await start()).client, 'SELECT 1')).toBe(1)
  expect(problems).toEqual([])
  expect(existsSync(`${folder}.draft`)).toBe(false)
})

test.each<[string, () => void]>([
  ['a garbled control file', () => writeFileSync(join(folder, 'global/pg_control'), 'garbage')],
  ['a lost WAL', () => rmSync(join(folder, 'pg_wal'), { recursive: true })],
  ['a lost PG_VERSION', () => rmSync(join(folder, 'PG_VERSION'))],
  ['a power cut', () => writeFileSync(join(folder, 'holdpoint.open'), 'an earlier boot')],
])('starts empty after %s, and says so', async (_, damage) => {
  const first = await start()
  await first.client.query('CREATE TABLE kept ()')
  await first.stop()
  damage()
  expect(await valueOf((await start()).client, HAS_TABLE)).toBe(false)
  expect(problems).toEqual([expect.stringMatching(/is damaged \(.+\); starting with an empty one$/)])
})

test('starts empty when a query meets a corrupt page', async () => {
  const first = await start()
  await first.client.query('CREATE TABLE kept AS SELECT 7 AS n')
  const file = await valueOf(first.client, `SELECT pg_relation_filepath('kept')`)
  await first.stop()
  writeFileSync(join(folder, file), Buffer.alloc(8192, 'garbage'))

  const { client, url } = await start()
  await expect(client.query('SELECT * FROM kept')).rejects.toThrow('Connection terminated')
  expect(await valueOf(await reconnect(url), HAS_TABLE)).toBe(false)
  expect(problems.at(-1)).toMatch(/is damaged .*page verification failed/)
})

test.each([
  // PGlite cannot wait for a client in the middle of a statement.
  ['a fatal error', 'COPY kept FROM STDIN', 'FATAL'],
  ['a stack overflow', `SELECT repeat('[', 5000000)::jsonb`, 'call stack'],
])('starts again after %s, with its rows', async (_, statement, reason) => {
  const { client, url } = await start()
  await client.query('CREATE TABLE kept AS SELECT 7 AS n')
  await expect(client.query(statement)).rejects.toThrow('Connection terminated')
  expect(await valueOf(await reconnect(url), 'SELECT n FROM kept')).toBe(7)
  expect(problems).toEqual([expect.stringMatching(`stopped unexpectedly .*${reason}.*; starting it again$`)])
})

test('keeps the database when it is the socket that fails', async () => {
  const first = await start()
  await first.client.query('CREATE TABLE kept ()')
  await first.stop()
  const options = { folder, socketFolder: join(socketFolder, 'absent'), onProblem: () => {} }
  await expect(startPostgres(options)).rejects.toMatchObject({ code: 'database_failed' })
  expect(await valueOf((await start()).client, HAS_TABLE)).toBe(true)
})
