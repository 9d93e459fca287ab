import { generateKeyPairSync } from 'node:crypto'
import { describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { CommitBuilder, GENESIS, Signer, tipOf, verifyExport } from '#receipts'
import { ID } from './story.js'

function newKeys() {
  const encoding = (type) => ({ type, format: 'pem' })
  return generateKeyPairSync('ed25519', { publicKeyEncoding: encoding('spki'), privateKeyEncoding: encoding('pkcs8') })
}

const { publicKey, privateKey } = newKeys()

function commitsOf(
  sizes,
  {
    stream = 'main',
    key = privateKey,
    dataOf = (seq) => ({ seq, note: 'é ,"hash":"', nested: { a: 1, hash: 'x' } }),
  } = {},
) {
  let tip = GENESIS
  return sizes.map((size) => {
    const builder = new CommitBuilder(stream, tip, '2030-01-01T00:00:00.000Z')
    for (let index = 0; index < size; index++)
      builder.add(ID, { type: 'action.expired', data: dataOf(builder.tip.seq + 1) })
    tip = builder.tip
    return builder.seal(new Signer(key))
  })
}

const commits = commitsOf([3, 1, 4])
const whole = commits.join('')
const lines = whole.trimEnd().split('\n')
const verify = (given, anchor?) => verifyExport([[given].flat().join('\n')], publicKey, anchor)
const seeded = { seed: 7, numRuns: 300 }

describe('an intact export', () => {
  test('verifies however it is cut into pieces', async () => {
    await fc.assert(
      fc.property(fc.array(fc.nat(whole.length)), async (cuts) => {
        const ends = [...cuts.sort((a, b) => a - b), whole.length]
        const pieces = ends.map((end, index) => whole.slice(ends[index - 1] ?? 0, end))
        expect(await verifyExport(pieces, publicKey)).toEqual({
          ok: true,
          receipts: 8,
          streams: [{ stream: 'main', receipts: 8, hash: tipOf(commits[2]).hash }],
        })
      }),
      { ...seeded, numRuns: 30 },
    )
  })

  test('verifies with a byte order mark, CRLF and blank lines', async () => {
    expect(await verify(`\uFEFF${lines.join('\r\n\r\n')}`)).toMatchObject({ ok: true, receipts: 8 })
  })

  test('may interleave its streams', async () => {
    const others = commitsOf([2, 2], { stream: 'releases' })
    expect(await verify([commits[0], others[0], commits[1], others[1], commits[2]])).toMatchObject({
      ok: true,
      receipts: 12,
    })
  })
})

describe('tampering', () => {
  test('any changed character shows, in its own receipt or at the start of its commit', async () => {
    const commitStarts = [1, 1, 1, 4, 5, 5, 5, 5]
    await fc.assert(
      fc.property(fc.nat(7), fc.nat(), fc.constantFrom(...'0aZ"},:\\é'), async (index, place, character) => {
        const at = place % lines[index].length
        fc.pre(lines[index][at] !== character)
        const result = await verify(
          lines.with(index, lines[index].slice(0, at) + character + lines[index].slice(at + 1)),
        )
        expect([index + 1, commitStarts[index]]).toContain(result.firstBadSeq)
      }),
      seeded,
    )
  })

  test.each([
    ['dropped', lines.toSpliced(5, 1), 6],
    ['dropped from the head', lines.slice(3), 1],
    ['swapped', lines.with(4, lines[5]).with(5, lines[4]), 5],
    ['inserted', lines.toSpliced(2, 0, lines[1]), 3],
    ['given an unsigned field', lines.with(1, `${lines[1].slice(0, -1)},"approved":true}`), 2],
    ['cut off inside a commit', lines.slice(0, 6), 5],
  ])('a receipt that is %s shows', async (_name, changed, firstBadSeq) => {
    expect(await verify(changed)).toMatchObject({ ok: false, stream: 'main', firstBadSeq })
  })

  test('a chain that is rewritten with new hashes fails at its signature', async () => {
    const rewritten = commitsOf([3], { dataOf: () => ({ forged: true }) })[0]
    const seal = commits[0].slice(commits[0].lastIndexOf(',"seal"'))
    const result = await verify(rewritten.slice(0, rewritten.lastIndexOf(',"seal"')) + seal)
    expect(result).toMatchObject({ firstBadSeq: 1, reason: expect.stringContaining('signature') })
  })

  test('a chain under another key names both keys', async () => {
    const foreign = commitsOf([3], { key: newKeys().privateKey })
    expect((await verify(foreign)).reason).toContain(
      `${tipOf(foreign[0]).keyId}, but the key given is ${tipOf(whole).keyId}`,
    )
  })
})

describe('an anchor', () => {
  const anchor = [tipOf(commits[1])]

  test('is satisfied by a chain that has grown since', async () => {
    expect((await verify(commits, anchor)).ok).toBe(true)
  })

  test('shows a tail that was cut off at a commit, which nothing else can', async () => {
    expect((await verify(commits[0])).ok).toBe(true)
    expect(await verify(commits[0], anchor)).toMatchObject({ ok: false, firstBadSeq: 4 })
    expect(await verify('', anchor)).toMatchObject({ ok: false, firstBadSeq: 1 })
  })

  test('shows a history that the holder of the key has rewritten', async () => {
    expect(await verify(commitsOf([3, 1, 4], { dataOf: () => ({}) }), anchor)).toMatchObject({
      ok: false,
      firstBadSeq: 4,
    })
  })

  test('is itself checked', async () => {
    await expect(verify(commits, [{ ...anchor[0], seq: 2 }])).rejects.toMatchObject({ code: 'chain_broken' })
  })
})
