import { chmodSync, existsSync, readdirSync, realpathSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from '@jest/globals'
import { lockFolder } from '#embedded'
import { startHost, tempFolder } from './helpers.js'

test('creates a private folder, and tightens a loose one', async () => {
  const folder = join(tempFolder(), 'new', 'data')
  await (await lockFolder(folder)).release()
  expect(statSync(folder).mode & 0o777).toBe(0o700)
  chmodSync(folder, 0o755)
  await (await lockFolder(folder)).release()
  expect(statSync(folder).mode & 0o777).toBe(0o700)
  expect(readdirSync(join(folder, 'run'))).toEqual([])
})

test('names the holder, even a suspended one, and is free once that is killed', async () => {
  const folder = tempFolder()
  const holder = startHost(`await embedded.lockFolder(${JSON.stringify(folder)}); console.log('locked')`)
  expect(await holder.nextLine()).toBe('locked')
  holder.child.kill('SIGSTOP')
  await expect(lockFolder(folder)).rejects.toMatchObject({
    code: 'data_locked',
    message: expect.stringContaining(`${folder} is in use by process ${holder.child.pid}.`),
  })

  await holder.kill()
  const lock = await lockFolder(folder)
  expect(readdirSync(lock.socketFolder)).toEqual([expect.stringMatching(`^${process.pid}-`)])
  await lock.release()
})

test('gives the lock to exactly one of several that ask at once', async () => {
  const folder = tempFolder()
  const results = await Promise.allSettled([1, 2, 3, 4].map(() => lockFolder(folder)))
  const outcomes = results.map((result) => (result.status === 'fulfilled' ? 'held' : result.reason.code))
  expect(outcomes.sort()).toEqual(['data_locked', 'data_locked', 'data_locked', 'held'])
  for (const result of results) if (result.status === 'fulfilled') await result.value.release()
})

test('locks a folder whose path is too long for a socket', async () => {
  const folder = join(tempFolder(), 'x'.repeat(150))
  const { socketFolder, release } = await lockFolder(folder)
  expect(join(socketFolder, '.s.PGSQL.5432').length).toBeLessThan(104)
  expect(realpathSync(socketFolder)).toBe(realpathSync(join(folder, 'run')))
  await expect(lockFolder(folder)).rejects.toMatchObject({ code: 'data_locked' })
  await release()
  expect(existsSync(dirname(socketFolder))).toBe(false)
})
