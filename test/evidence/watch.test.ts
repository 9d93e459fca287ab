import { expect, test } from '@jest/globals'
import { HoldpointError } from '#protocol'
import { successorText, TipChecker, tipOf } from '#receipts'
import { LogReader } from '#service'
import { ChainWatch } from '../../dist/services/gateway/verifying/chain-watch.js'
import { Pace } from '../../dist/services/gateway/verifying/pace.js'
import { chainOf, newKeys } from './chains.js'

const [old, next] = [newKeys(), newKeys()]
const checker = new TipChecker(old.publicKey + successorText(old.privateKey, next.publicKey))
const sound = chainOf(Array(4).fill([{}, {}]), next.privateKey)
const unpaced = { spend() {} }

/** JetStream lets nobody change a commit, so these are handed over directly. */
async function watching(commits = [...sound]) {
  const stored = { read: async (_stream, at) => commits[at - 1] && { bytes: Buffer.from(await commits[at - 1]) } }
  const watch = new ChainWatch('main', new LogReader({ jetStream: stored }), checker)
  const look = async () => {
    await watch.follow(commits.length, unpaced)
    await watch.pass(unpaced)
    return watch.fault
  }
  expect(await look()).toBeUndefined()
  return { commits, watch, look }
}

test.each([
  ['an old receipt is edited', (log) => (log[1] = log[1].replace('expired', 'denied')), 'Receipt 3 '],
  ['an old commit is gone', (log) => delete log[1], 'Commit 2 is missing'],
  ['the tail is cut off', (log) => log.pop(), /lost its tail|Commit 4 is missing/],
  [
    'all is written anew with the key',
    (log) => log.splice(0, 4, ...chainOf(Array(4).fill([{}]), next.privateKey)),
    'there before',
  ],
  ['a retired key adds to it', (log) => log.push(...chainOf([[{}]], old.privateKey, tipOf(log[3]))), 'may not sign'],
  ['something else is appended', (log) => log.push('null'), 'Receipt 9 '],
])('the watch fails when %s, until that is mended', async (_name, tamper, fault) => {
  const { commits, watch, look } = await watching()
  tamper(commits)
  expect(await look()).toMatch(fault)
  expect(watch.head.tip.seq).toBe(8)
  commits.splice(0, Infinity, ...sound)
  expect(await look()).toBeUndefined()
})

test('a backlog is taken in turns, and a log that cannot be read is not called broken', async () => {
  const { commits, watch } = await watching([])
  commits.push(...chainOf(Array(50).fill([{}]), next.privateKey))
  const lags = []
  await watch.follow(50, unpaced, () => lags.push(watch.lag))
  expect([watch.head.commit, lags[0], lags.at(-1)]).toEqual([32, 49, 18])
  commits[40] = { then: (_resolve, reject) => reject(new HoldpointError('unavailable', 'NATS is down')) }
  await expect(watch.follow(50, unpaced)).rejects.toMatchObject({ code: 'unavailable' })
  expect([watch.head.commit, watch.fault]).toEqual([40, undefined])
})

test('work past a burst is paid for with a pause', async () => {
  const pace = new Pace(() => 0.5, new AbortController().signal)
  const startedAt = performance.now()
  for (let step = 0; step < 12; step++) await pace.spend(10)
  expect(performance.now() - startedAt).toBeGreaterThan(190)
})
