import {
  appendFileSync,
  chmodSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { KeyFolder } from '#keys'
import {
  anchorText,
  appendAnchor,
  latestAnchors,
  readAnchorFile,
  readKeyRing,
  Signer,
  successorText,
  TipChecker,
  tipOf,
  verifyExport,
} from '#receipts'
import { csvWriter } from '../../dist/services/cli/receipts/csv.js'
import { chainOf, newKeys, seeded } from './chains.js'

const scratch = mkdtempSync(join(tmpdir(), 'holdpoint-evidence-'))
afterAll(() => rmSync(scratch, { recursive: true }))
const { publicKey, privateKey } = newKeys()
const failing = (code) => expect.objectContaining({ code })

describe('a rotation', () => {
  function newFolder() {
    const keys = new KeyFolder(join(scratch, crypto.randomUUID()))
    keys.create()
    return { keys, file: (name) => join(keys.path, name) }
  }
  const signerOf = (keys) => new Signer(keys.read('signing.pem')).keyId

  test('keeps every public key, and no private key but the newest', async () => {
    const { keys, file } = newFolder()
    const [files, id, pinned] = [readdirSync(keys.path), keys.id, keys.read('signing.pub.pem')]
    const running = new TipChecker(pinned, () => keys.read('signing.pub.pem'))
    chmodSync(file('signing.pub.pem'), 0o640)
    const commits = chainOf([[{}]], keys.read('signing.pem'))
    for (const count of [2, 3]) {
      expect(keys.rotate()).toHaveLength(count)
      commits.push(...chainOf([[{}]], keys.read('signing.pem'), tipOf(commits.at(-1))))
    }
    expect(await verifyExport(commits, `${pinned}\n${keys.read('signing.pub.pem')}`)).toMatchObject({ receipts: 3 })
    expect(running.faultOf(tipOf(commits[2]))).toBeUndefined()
    expect([readdirSync(keys.path), keys.id]).toEqual([files, id])
    expect(['signing.pem', 'signing.pub.pem'].map((name) => statSync(file(name)).mode & 0o777)).toEqual([0o600, 0o640])
  })

  test.each([false, true])(
    'that crashed leaves working keys, and is finished by the next (in effect: %s)',
    (inEffect) => {
      const { keys, file } = newFolder()
      const [old, next] = [signerOf(keys), newKeys().privateKey]
      writeFileSync(file('signing.next.pem'), next)
      if (inEffect)
        appendFileSync(file('signing.pub.pem'), successorText(readFileSync(file('signing.pem'), 'utf8'), next))
      const { keyId } = new Signer(next)
      expect(signerOf(keys)).toBe(inEffect ? keyId : old)
      expect([keys.rotate(), signerOf(keys)]).toEqual([[old, keyId], keyId])
    },
  )

  test.each(['signing.pem', 'signing.pub.pem'])('leaves nothing to sign with if the old %s is put back', (name) => {
    const { keys, file } = newFolder()
    const old = readFileSync(file(name))
    keys.rotate()
    writeFileSync(file(name), old)
    expect(() => keys.read('signing.pem')).toThrow(failing('key_mismatch'))
  })

  test('survives changed line ends, and lets no stranger in', () => {
    const { keys, file } = newFolder()
    const [, keyId] = keys.rotate()
    const ring = readFileSync(file('signing.pub.pem'), 'utf8')
    writeFileSync(file('signing.pub.pem'), `\uFEFF${ring.replaceAll('\n', '\r\n')}`)
    expect(signerOf(keys)).toBe(keyId)
    for (const text of [ring + publicKey, publicKey + ring]) {
      writeFileSync(file('signing.pub.pem'), text)
      expect(() => keys.read('signing.pub.pem')).toThrow(failing('key_mismatch'))
    }
  })

  test('whose public keys are damaged anywhere gives a coded error, or none but its own keys', async () => {
    const ring = publicKey + successorText(privateKey, newKeys().publicKey)
    const own = [...readKeyRing(ring).keys()]
    await fc.assert(
      fc.property(fc.integer({ min: publicKey.length, max: ring.length }), fc.nat(70), fc.string(), (at, cut, text) => {
        let keyIds = []
        try {
          keyIds = [...readKeyRing(ring.slice(0, at) + text + ring.slice(at + cut)).keys()]
        } catch (error) {
          expect(error.code).toMatch(/^(key_mismatch|format_unsupported)$/)
        }
        expect(keyIds).toEqual(own.slice(0, keyIds.length))
      }),
      seeded,
    )
  })
})

describe('a file of anchors', () => {
  const commits = chainOf([[{}], [{}]], privateKey)
  const [first, second] = commits.map(tipOf)
  const line = (tip) => anchorText([tip], new Date(0))
  const file = join(scratch, 'anchors.jsonl')
  const read = (text) => (writeFileSync(file, text), readAnchorFile(file))

  test('is read as people save it', async () => {
    expect(await read(`\uFEFF${JSON.stringify({ tips: [first] }, null, 2)}`)).toEqual([first])
    expect(await read(`\uFEFF${[second, first, second].map(line).join('\r\n\r\n')}`)).toEqual([first, second])
  })

  test('outlives a write that was cut short anywhere', async () => {
    await fc.assert(
      fc.property(fc.integer({ min: 1, max: line(first).length - 1 }), async (length) => {
        writeFileSync(file, `${line(first)}\n${line(first).slice(0, length)}`)
        await appendAnchor(file, line(second))
        const cutShort = []
        expect([await readAnchorFile(file, (at) => cutShort.push(at)), cutShort]).toEqual([[first, second], [2]])
      }),
      { ...seeded, numRuns: 15 },
    )
  })

  test.each([
    ['', 'holds no anchor'],
    ['{"at":"20', 'holds no anchor'],
    ['null', 'line 1'],
    [`${line(first)}\n{"tips":[{"seq":1}]}`, 'line 2'],
    [Buffer.from(`\uFEFF${line(first)}`, 'utf16le'), 'not UTF-8'],
  ])('is refused with the cause (%#)', async (text, cause) => {
    await expect(read(text)).rejects.toMatchObject({ code: 'usage', message: expect.stringContaining(cause) })
  })

  test('gives a ledger its newest tips, however long it is and whatever else is in it', async () => {
    writeFileSync(file, `${line(first)}\n`.repeat(20_000) + `\0\0\0\nstray\n{"tips":1}\n${line(second)}\r\n{"at":"20`)
    const tips = await latestAnchors(file)
    expect(tips.slice(-2)).toEqual([first, second])
    expect(tips.length).toBeLessThan(10_000)
  })

  test('shows a rewritten history, though the newest anchor agrees with it', async () => {
    const rewritten = chainOf([[{ action: 2 }], [{}]], privateKey)
    const tips = await read([first, tipOf(rewritten[1])].map(line).join('\n'))
    expect(await verifyExport(rewritten, publicKey, tips)).toMatchObject({ ok: false, firstBadSeq: 1 })
  })
})

describe('CSV', () => {
  const csvOf = (data) => csvWriter()(chainOf([[{ data }]], privateKey)[0])

  test.each([
    ...['=1+1', '+1', '-1+A1', '@SUM(A1)', '＝1', '＋1', '－1', '＠A', '\tx', '\rx', ' =1', '\u3000=1'].map((text) => [
      text,
      `'${text}`,
    ]),
    ...['4111111111111111', '007', '12e3', '1/2', '1-2'].map((text) => [text, `'${text}`]),
    ...['sam', '42', 'zoë, 🙂', 'e', 'a=b'].map((text) => [text, text]),
    ['a;=1', "a;'=1"],
    ['a";"=1', `a"";'""=1`],
  ])('writes the user %j as %j', (user, cell) => {
    expect(csvOf({ user })).toContain(`,,"${cell}",,`)
  })

  test('starts no formula in a spreadsheet that splits at semicolons or tabs', async () => {
    const texts = fc.string({ unit: fc.constantFrom(...'=+-@;"\t\r\n a＝') })
    await fc.assert(
      fc.property(texts, (text) => {
        expect(csvOf({ user: text, recorded: { [text]: text } })).not.toMatch(/[;\t\r\n][ "]*[=+\-@＝]/)
      }),
      seeded,
    )
  })

  test('has one byte order mark and one header, and cells that Excel can hold', () => {
    const write = csvWriter()
    const [commit] = chainOf([[{ data: { context: 'x'.repeat(50_000) } }]], privateKey)
    const rows = [write(''), write(commit), write('')]
    expect(rows).toEqual([
      expect.stringMatching(/^\uFEFF"stream",.*\r\n$/),
      expect.stringMatching(/^"main",1,.*x…",.*\r\n$/),
      '',
    ])
    expect(rows[1].length).toBeLessThan(32_767)
  })
})
