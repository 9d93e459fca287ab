import { describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { GENESIS, isProof, linesOf, proofLines, tipOf, verifyExport, verifyProof } from '#receipts'
import { LogPages } from '../../dist/services/gateway/reading/log-pages.js'
import { chainOf, idOf, newKeys, seeded } from './chains.js'

const { publicKey, privateKey } = newKeys()
const proofOf = (commits, action = 1) =>
  commits.map((text, at) => proofLines(text, (at ? tipOf(commits[at - 1]) : GENESIS).hash, idOf(action))).join('')

/** Receipts of three actions in any order, each with a secret, and each naming action 1. */
const logs = fc
  .array(fc.array(fc.integer({ min: 1, max: 3 }), { minLength: 1, maxLength: 5 }), { minLength: 1, maxLength: 4 })
  .filter((commits) => commits.flat().includes(1))
  .map((commits) =>
    commits.map((ids) => ids.map((action) => ({ action, data: { secret: `s${action}!`, by: idOf(1) } }))),
  )
  .map((commits) => chainOf(commits, privateKey))

test("a proof gives exactly the action's receipts, and nothing of the others", async () => {
  await fc.assert(
    fc.property(logs, async (commits) => {
      const proof = proofOf(commits)
      const own = linesOf(commits.join(''))
        .map((line) => JSON.parse(line))
        .filter(({ actionId }) => actionId === idOf(1))
      const saved = `\uFEFF${proof.replaceAll('\n', '\r\n\r\n')}`
      expect(await verifyProof(saved, publicKey)).toEqual({ ok: true, actionId: idOf(1), receipts: own })
      expect(proof).not.toMatch(/s[23]!|act_main_[23]/)
      expect((await verifyExport(proof, publicKey)).ok).toBe(false)
    }),
    { ...seeded, numRuns: 60 },
  )
})

test('any character that is changed, added or taken out of a proof shows', async () => {
  const characters = fc.constantFrom('', ...'01aZ"}],:\\é')
  await fc.assert(
    fc.property(logs, fc.nat(), fc.nat(1), characters, async (commits, place, removed, added) => {
      const proof = proofOf(commits).trimEnd()
      const at = place % proof.length
      const changed = proof.slice(0, at) + added + proof.slice(at + removed)
      fc.pre(changed !== proof)
      expect((await verifyProof(changed, publicKey)).ok).toBe(false)
    }),
    { ...seeded, numRuns: 500 },
  )
})

test('a log is not taken for a proof, whatever it records', async () => {
  const [log] = chainOf([[{ data: { recorded: { a: 1, proof: { format: 1 } } } }]], privateKey)
  const pieces = async function* (text) {
    yield* `\n${text}`
  }
  expect([(await isProof(pieces(log)))[0], (await isProof(pieces(proofOf([log]))))[0]]).toEqual([false, true])
})

test('a proof of many commits comes in pages', async () => {
  const commits = chainOf(Array(60).fill([{}, { action: 2 }]), privateKey)
  const pages = new LogPages({ keys: { read: () => publicKey } }, { commit: async (_stream, at) => commits[at - 1] })
  const places = commits.map((_, index) => index + 1)
  const first = await pages.proof(idOf(1), places)
  const second = await pages.proof(idOf(1), places, first.cursor)
  expect([first.more, second.more, first.lines + second.lines]).toEqual([true, false, proofOf(commits)])
})

describe('a claimed input', () => {
  const planned = [{ type: 'action.planned', data: { inputHash: 'normal', suppliedHash: 'raw' } }]
  const edited = [{ type: 'action.edited', data: { previousHash: 'normal', inputHash: 'edited' } }]
  const ran = (inputHash) => [{ type: 'capability.consumed', data: { inputHash } }, { type: 'execution.started' }]
  const confirmed = (matches, started) => ({ ok: true, input: { matches, started } })
  const refused = (reason) => ({ ok: false, wrongInput: true, reason: expect.stringContaining(reason) })

  test.each([
    ['that ran', [planned, ran('normal')], 'normal', confirmed('reviewed', true)],
    ['as it was before the schema', [planned, ran('normal')], 'raw', confirmed('supplied', true)],
    ['that has not run', [planned], 'normal', confirmed('reviewed', false)],
    [
      'that was consumed, and not started',
      [planned, ran('normal').slice(0, 1)],
      'normal',
      confirmed('reviewed', false),
    ],
    ['that an approver wrote', [planned, edited, ran('edited')], 'edited', confirmed('reviewed', true)],
    ['that an approver replaced', [planned, edited], 'raw', refused('replaced')],
    ['whose edit is left out', [planned, ran('edited')], 'normal', refused('replaced')],
    ['of another action', [planned, ran('normal')], 'other', refused("the action's is normal")],
    ['with no receipt to hold it against', [[{}]], 'normal', refused('no receipt')],
  ])('%s', async (_name, commits, claimed, expected) => {
    expect(await verifyProof(proofOf(chainOf(commits, privateKey)), publicKey, claimed)).toMatchObject(expected)
  })
})
