import { existsSync } from 'node:fs'
import { dirname } from 'node:path'
import { expect, test } from '@jest/globals'
import { startRealPostgres } from '../support/postgres.js'
import { afterTest, connectTo, processesWith, valueOf } from './helpers.js'

test('the real server keeps its port and rows over a pause, and leaves nothing behind', async () => {
  const { url, pause, resume, stop } = await startRealPostgres()
  afterTest(stop)
  const client = await connectTo(url)
  await client.query('CREATE TABLE kept AS SELECT 7 AS n')
  const folder = dirname(await valueOf(client, 'SHOW data_directory'))

  await pause()
  await expect(connectTo(url)).rejects.toMatchObject({ code: 'ECONNREFUSED' })
  await resume()
  expect(await valueOf(await connectTo(url), 'SELECT n FROM kept')).toBe(7)

  await stop()
  expect(existsSync(folder)).toBe(false)
  expect(processesWith(folder)).toEqual([])
})
