import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { afterAll, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { KeyFolder } from '#keys'
import { decode, encode } from '../../dist/services/cli/backup/backup-file.js'

const folder = mkdtempSync(join(tmpdir(), 'holdpoint-test-'))
const [keys, otherKeys] = ['keys', 'other'].map((name) => new KeyFolder(join(folder, name)))
for (const each of [keys, otherKeys]) each.create()
afterAll(() => rmSync(folder, { recursive: true }))

const summary = { takenAt: '2030-01-01T00:00:00.000Z', streams: ['HP_LOG_main'], tips: [] }
const frames = [{ config: { name: 'HP_LOG_main' }, state: {} }, Buffer.from('first'), Buffer.from('other'), summary]
const piecesOf = () => Readable.from(encode(keys, Readable.from(frames))).toArray()
const [pieces, another] = [await piecesOf(), await piecesOf()]
const whole = Buffer.concat(pieces)

async function read(bytes, withKeys = keys) {
  writeFileSync(join(folder, 'backup'), bytes)
  const file = await open(join(folder, 'backup'))
  try {
    const found = []
    for await (const frame of decode(withKeys, file, 'backup')) found.push(frame)
    return found
  } catch (error) {
    return error.code
  } finally {
    await file.close()
  }
}

test('a backup gives its frames back, and only to its own keys', async () => {
  expect(JSON.stringify(await read(whole))).toBe(JSON.stringify(frames))
  expect(await read(whole, otherKeys)).toBe('key_mismatch')
})

test('a newer format is refused as such', async () => {
  const newer = Buffer.from(whole.toString('latin1').replace('"format":1', '"format":2'), 'latin1')
  expect(await read(newer)).toBe('format_unsupported')
})

test.each([
  ['dropped', pieces.toSpliced(2, 1)],
  ['repeated', pieces.toSpliced(2, 0, pieces[2])],
  ['swapped', pieces.toSpliced(2, 2, pieces[3], pieces[2])],
  ['taken from another backup', pieces.with(2, another[2])],
  ['added at the end', [...pieces, pieces[2]]],
  ['missing at the end', pieces.slice(0, -1)],
])('a frame that is %s is noticed', async (_how, changed) => {
  expect(await read(Buffer.concat(changed))).toBe('backup_damaged')
})

test('any cut, and any changed bit, is refused with a code', async () => {
  const property = fc.property(fc.nat(whole.length - 1), fc.nat(7), async (at, bit) => {
    expect(await read(whole.subarray(0, at))).toBe('backup_damaged')
    const changed = Buffer.from(whole)
    changed[at] ^= 1 << bit
    expect(await read(changed)).toMatch(/^(backup_damaged|key_mismatch|format_unsupported)$/)
  })
  await fc.assert(property, { seed: 7, numRuns: 150 })
})
