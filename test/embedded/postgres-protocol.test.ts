import { execFile, spawnSync } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { DataSource } from 'typeorm'
import { startPostgres } from '#embedded'
import { connectTo, until, valueOf } from './helpers.js'

const root = mkdtempSync(join(tmpdir(), 'with space%é-'))
const problems: string[] = []
let server: Awaited<ReturnType<typeof startPostgres>>

beforeAll(async () => {
  server = await startPostgres({
    folder: join(root, 'db'),
    socketFolder: root,
    onProblem: (line) => problems.push(line),
  })
})

afterAll(async () => {
  await server.stop()
  rmSync(root, { recursive: true })
  expect(problems).toEqual([])
})

test("a client that reconnects meets none of its predecessor's state", async () => {
  for (let round = 0; round < 12; round++) {
    const client = await connectTo(server.url)
    expect(await valueOf(client, 'SHOW work_mem')).toBe('4MB')
    await client.query({ name: 'same', text: 'SELECT $1::int', values: [round] })
    await client.query(`SET work_mem = '1MB'`)
    await client.end()
  }
})

test('TypeORM accepts the URL', async () => {
  const source = await new DataSource({ type: 'postgres', url: server.url, poolSize: 1 }).initialize()
  expect(await source.query('SELECT $1::int + 1 AS sum', [2])).toEqual([{ sum: 3 }])
  await source.destroy()
})
;(spawnSync('psql', ['--version']).error ? test.skip : test)('psql accepts the URL', async () => {
  const { stdout } = await promisify(execFile)('psql', ['-XAtc', 'SELECT 6 * 7', server.url])
  expect(stdout).toBe('42\n')
})

test('5 MB pass in and out unchanged', async () => {
  const client = await connectTo(server.url)
  const text = randomBytes(2_500_000).toString('hex')
  const { rows } = await client.query('SELECT md5($1) AS md5, $1 AS text', [text])
  expect(rows[0].md5).toBe(createHash('md5').update(text).digest('hex'))
  expect(rows[0].text === text).toBe(true)
})

test('an error at any step of a query leaves the connection in step', async () => {
  const client = await connectTo(server.url)
  await client.query('CREATE TABLE once (n int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED)')
  for (let round = 0; round < 200; round++) {
    await expect(client.query('SELEC $1', [1])).rejects.toMatchObject({ code: '42601' })
    await expect(client.query('SELECT $1::int', ['x'])).rejects.toMatchObject({ code: '22P02' })
    await expect(client.query('SELECT 1 / $1', [0])).rejects.toMatchObject({ code: '22012' })
    await expect(client.query('INSERT INTO once VALUES ($1), ($1)', [1])).rejects.toMatchObject({ code: '23505' })
    expect(await valueOf(client, 'SELECT $1::int', [round])).toBe(round)
  }
})

test('a value nested too deeply is an ordinary error', async () => {
  const client = await connectTo(server.url)
  const nested = '['.repeat(100_000) + ']'.repeat(100_000)
  await expect(client.query('SELECT $1::jsonb', [nested])).rejects.toMatchObject({ code: '54001' })
  expect(await valueOf(client, 'SELECT 1')).toBe(1)
})

test("clients at the same time never get each other's statements", async () => {
  await Promise.all(
    ['a', 'b', 'c'].map(async (name) => {
      const client = await connectTo(server.url)
      for (let n = 0; n < 100; n++) expect(await valueOf(client, `SELECT '${name}' || $1`, [n])).toBe(`${name}${n}`)
    }),
  )
})

test('the work of a client that vanishes is rolled back', async () => {
  const [stays, inTransaction, inExchange] = await Promise.all([1, 2, 3].map(() => connectTo(server.url)))
  await stays.query('CREATE TABLE abandoned (n int)')
  await inTransaction.query('BEGIN; INSERT INTO abandoned VALUES (1)')
  const count = valueOf(stays, 'SELECT count(*)::int FROM abandoned')
  inTransaction.connection.stream.destroy()
  expect(await count).toBe(0)

  const wire = inExchange.connection as any
  wire.removeAllListeners('commandComplete')
  const executed = new Promise((resolve) => wire.once('commandComplete', resolve))
  wire.removeAllListeners('parseComplete').parse({ text: 'INSERT INTO abandoned VALUES (2)' })
  wire.bind({})
  wire.execute({})
  wire.flush()
  await executed
  wire.stream.destroy()
  expect(await valueOf(stays, 'SELECT count(*)::int FROM abandoned')).toBe(0)
})

test('dead rows are vacuumed and statistics gathered', async () => {
  const client = await connectTo(server.url)
  await client.query('CREATE TABLE churn AS SELECT generate_series(1, 5000) AS n')
  await client.query('DELETE FROM churn WHERE n > 2000')
  await until(() => valueOf(client, `SELECT vacuum_count > 0 FROM pg_stat_user_tables WHERE relname = 'churn'`))
  expect(await valueOf(client, `SELECT n_dead_tup::int FROM pg_stat_user_tables WHERE relname = 'churn'`)).toBe(0)
  expect(await valueOf(client, `SELECT n_distinct FROM pg_stats WHERE tablename = 'churn'`)).toBe(-1)
})

test('the WAL stays bounded under sustained writes', async () => {
  const client = await connectTo(server.url)
  await client.query('CREATE TABLE bulk (body text); ALTER TABLE bulk ALTER body SET STORAGE PLAIN')
  const start = await valueOf(client, 'SELECT pg_current_wal_lsn()')
  for (let batch = 0; batch < 40; batch++) {
    await client.query(`DELETE FROM bulk; INSERT INTO bulk SELECT repeat('x', 8000) FROM generate_series(1, 1000)`)
  }
  expect(Number(await valueOf(client, 'SELECT pg_current_wal_lsn() - $1', [start]))).toBeGreaterThan(300e6)
  await until(async () => Number(await valueOf(client, 'SELECT sum(size) FROM pg_ls_waldir()')) < 160e6)
})
