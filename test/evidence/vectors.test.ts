import { createPrivateKey } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect, test } from '@jest/globals'
import { CommitBuilder, GENESIS, proofLines, Signer, successorText, tipOf } from '#receipts'
import { inputHashOf, verifyExport, verifyProof } from '#verify'

// They were computed with Python's hashlib and OpenSSL, from the text of docs/receipts.md. Add to them; never change one.
const vectors = JSON.parse(readFileSync(new URL('../../docs/receipt-vectors.json', import.meta.url), 'utf8'))
const { keys, keyFiles, commits } = vectors
const textOf = (lines) => lines.map((line) => `${line}\n`).join('')

function privateKeyOf({ seed }) {
  const key = Buffer.from(`302e020100300506032b657004220420${seed}`, 'hex')
  return createPrivateKey({ key, format: 'der', type: 'pkcs8' }).export({ format: 'pem', type: 'pkcs8' })
}

test('this release writes the same commits, proof and keys, byte for byte', () => {
  const { actionId } = JSON.parse(commits[0].receipts[0].line)
  let [after, proof] = [GENESIS, '']
  for (const { receipts, tip } of commits) {
    const lines = receipts.map(({ line }) => line)
    const builder = new CommitBuilder('main', after, JSON.parse(lines[0]).at)
    for (const receipt of lines.map((line) => JSON.parse(line))) builder.add(receipt.actionId, receipt)
    const commit = builder.seal(new Signer(privateKeyOf(keys.find(({ keyId }) => keyId === tip.keyId))))
    expect([commit, tipOf(commit)]).toEqual([textOf(lines), tip])
    proof += proofLines(commit, after.hash, actionId)
    after = tip
  }
  expect(proof).toBe(textOf(vectors.proofs[0].lines))
  expect(keyFiles.first + successorText(privateKeyOf(keys[0]), keys[1].publicKey)).toBe(keyFiles.rotated)
})

test.each(vectors.inputs)('the input $canonical has its hash', ({ json, inputHash }) => {
  expect(inputHashOf(JSON.parse(json))).toBe(inputHash)
})

test.each(vectors.logs)('a log: $name', async ({ lines, keys, anchor, expect: expected }) => {
  expect(await verifyExport(textOf(lines), keyFiles[keys], anchor)).toMatchObject(expected)
})

test.each(vectors.proofs)('a proof: $name', async ({ lines, keys, inputHash, expect: expected }) => {
  expect(await verifyProof(textOf(lines), keyFiles[keys], inputHash)).toMatchObject(expected)
})

test.each(Object.entries(vectors.badKeyFiles))('keys with %s are refused', async (_name, pem) => {
  await expect(verifyExport('', pem)).rejects.toMatchObject({ code: 'key_mismatch' })
})
