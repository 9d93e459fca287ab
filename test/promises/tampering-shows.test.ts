import { createHash, generateKeyPairSync } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { refund, TestGate } from '../support/gate.js'
import { parkApproved } from './helpers.js'

/** A folder with no gate, no keys and no configuration: only what an auditor was handed. */
const auditor = new TestGate()
const hand = (name, text) => writeFileSync(join(auditor.folder, name), text)
let gate, lines

beforeAll(async () => {
  gate = await TestGate.start()
  const [bot, dana] = [await gate.connect('agent', 'bot'), await gate.connect('approver', 'dana')]
  // Each action is four commits, which end at its receipts 3, 4, 7 and 8.
  for (let count = 0; count < 2; count++) await bot.continueAction(await parkApproved(bot, dana, refund(200)), () => {})
  const printed = await Promise.all(['export', 'key', 'anchor'].map((command) => gate.cli(['receipts', command])))
  lines = printed[0].stdout.trimEnd().split('\n')
  hand('key.pem', printed[1].stdout)
  hand('anchor.json', printed[2].stdout)
  await gate.kill()
})
afterAll(() => Promise.all([gate?.dispose(), auditor.dispose()]))

async function verify(changed, ...options) {
  hand('export.jsonl', changed.map((line) => `${line}\n`).join(''))
  const { code, stdout } = await auditor.cli([
    'receipts',
    'verify',
    'export.jsonl',
    '--key',
    'key.pem',
    '--json',
    ...options,
  ])
  return { code, ...JSON.parse(stdout) }
}

/** What a careful forger would do: make every hash fit again. */
function rehash(changed) {
  const sha256 = (bytes) => createHash('sha256').update(bytes).digest()
  let previous = Buffer.alloc(32)
  return changed.map((line) => {
    const cut = line.lastIndexOf(',"hash":"')
    previous = sha256(Buffer.concat([previous, sha256(line.slice(0, cut))]))
    return `${line.slice(0, cut)},"hash":"${previous.toString('hex')}${line.slice(cut + 9 + 64)}`
  })
}

const edited = () => lines.with(3, lines[3].replace('"dana"', '"omar"'))

test('an untouched export verifies', async () => {
  expect(rehash(lines)).toEqual(lines)
  expect(await verify(lines, '--anchor', 'anchor.json')).toMatchObject({ code: 0, ok: true, receipts: 16 })
})

test.each([
  ['edited', edited, 4],
  ['edited, with every hash recomputed', () => rehash(edited()), 4],
  [
    'edited, rehashed and stripped of signatures',
    () => rehash(edited()).map((line) => line.replace(/,"seal":.*/, '}')),
    1,
  ],
  ['dropped', () => lines.toSpliced(5, 1), 6],
  ['dropped from the start', () => lines.slice(8), 1],
  ['swapped with the next', () => lines.toSpliced(4, 2, lines[5], lines[4]), 5],
  ['inserted', () => lines.toSpliced(11, 0, lines[3].replace('"seq":4', '"seq":12')), 12],
  ['added at the end', () => rehash([...lines, lines[4].replace('"seq":5', '"seq":17')]), 17],
  ['cut off inside a commit', () => lines.slice(0, 14), 13],
])('a receipt that is %s shows, with the public key alone', async (_how, change, firstBadSeq) => {
  expect(await verify(change())).toMatchObject({ code: 1, ok: false, firstBadSeq })
})

test.each([12, 0])('a log that is cut cleanly after receipt %i shows, given an anchor', async (kept) => {
  const cut = lines.slice(0, kept)
  if (kept > 0) expect(await verify(cut)).toMatchObject({ code: 0, receipts: kept })
  expect(await verify(cut, '--anchor', 'anchor.json')).toMatchObject({ code: 1, firstBadSeq: kept + 1 })
})

test('a log that another key signed does not pass', async () => {
  hand('key.pem', generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' }))
  expect(await verify(lines)).toMatchObject({ code: 1, firstBadSeq: 1 })
})
