import { generateKeyPairSync, hash } from 'node:crypto'
import * as fs from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { pack, restore, scan } from '#checkpoints'
import { parsePipeline, pipelineSchema, readPipeline } from '#pipelines'
import { CommitBuilder, GENESIS, Signer, verifyExport } from '#receipts'
import { folderWith, snapshot } from '../checkpoints/helpers.js'
import { accepted, damagedBytes, damagedText, fuzz, misshapen } from './fuzz.js'

const ID = 'act_main_0123456789abcdef01234567'

test('an export verifies only as far as it is what was signed', () => {
  const encoding = (type) => ({ type, format: 'pem' })
  const keys = generateKeyPairSync('ed25519', {
    publicKeyEncoding: encoding('spki'),
    privateKeyEncoding: encoding('pkcs8'),
  })
  const tips = { main: GENESIS, side: GENESIS }
  const whole = ['main', 'side', 'main']
    .map((stream) => {
      const builder = new CommitBuilder(stream, tips[stream], '2030-01-01T00:00:00.000Z')
      for (const note of ['é', ',"hash":"']) builder.add(ID, { type: 'action.expired', data: { note } })
      tips[stream] = builder.tip
      return builder.seal(new Signer(keys.privateKey))
    })
    .join('')
  const linesOf = (text) =>
    text
      .split('\n')
      .map((line) => line.trim())
      .filter(Boolean)
  const signed = linesOf(whole)
  const shuffled = fc.array(fc.constantFrom(...signed), { maxLength: 7 }).map((lines) => lines.join('\n'))
  return fuzz(fc.oneof(damagedText(whole), shuffled), async (text) => {
    const result = await verifyExport([text], keys.publicKey)
    if (!result.ok) return expect(result).toMatchObject({ firstBadSeq: expect.any(Number), reason: expect.any(String) })
    const lines = linesOf(text)
    expect(result.receipts).toBe(lines.length)
    const chains = Object.keys(tips).map((stream) =>
      [lines, signed].map((each) => each.filter((line) => line.includes(`"${stream}"`))),
    )
    for (const [given, genuine] of chains) expect(given).toEqual(genuine.slice(0, given.length))
    expect(chains.flatMap(([given]) => given)).toHaveLength(lines.length)
  })
})

const example = fs.readFileSync(new URL('../../examples/pipeline/pipeline.yaml', import.meta.url), 'utf8')
const anchored =
  'name: x\nsteps:\n  - &a { name: a, run: x, env: &e { A: 1 } }\n  - { <<: *a, name: b, needs: [a], env: *e }\n  - ? name\n    : !!str c\n    approval: { tool: t, input: [1, *e] }\n'

test('a pipeline file is a valid pipeline, or refused', async () => {
  const file = join(folderWith(), 'p.yaml')
  const samples = [example, anchored, Buffer.from(`\uFEFF${anchored}`, 'utf16le')]
  await fuzz(
    fc.oneof(damagedBytes(...samples), misshapen(parsePipeline(example, 'p'))),
    async (bytes) => {
      fs.writeFileSync(file, bytes)
      const read = await accepted(() => readPipeline(file), 'pipeline_invalid')
      if (read) expect(pipelineSchema.parse(read.value)).toEqual(read.value)
    },
    150,
  )
})

test('a pipeline file that is nested too deeply is refused', () =>
  fuzz(
    fc.tuple(fc.constantFrom('- ', '? '), fc.noBias(fc.integer({ min: 100, max: 10_000 }))),
    async ([level, depth]) =>
      expect(
        await accepted(() => parsePipeline(`${level.repeat(depth)}x\na: b`, 'p'), 'pipeline_invalid'),
      ).toBeUndefined(),
    4,
  ))

/** Gives each header that is still in its place a right checksum, or the reader would stop at nearly every change. */
function withChecksums(tar) {
  for (let at = 0; at + 512 <= tar.length; at += 512) {
    const block = tar.subarray(at, at + 512)
    if (block.toString('latin1', 257, 262) !== 'ustar') continue
    const sum = block.fill(' ', 148, 156).reduce((total, byte) => total + byte, 0)
    block.write(`${sum.toString(8).padStart(6, '0')} \0`, 148)
  }
  return tar
}

test('an archive restores within its folder and its recorded size, or leaves nothing', async () => {
  const source = folderWith({ 'a/file': 'text', [`a/${'n'.repeat(120)}`]: 'long' })
  fs.symlinkSync('../a/file', join(source, 'a/soft'))
  fs.linkSync(join(source, 'a/file'), join(source, 'hard'))
  const entries = await scan(source)
  const state = Buffer.from('{"step":1}')
  const tar = Buffer.concat([...pack({ state, root: source, entries })])
  const archiveOf = (bytes) => gzipSync(withChecksums(Buffer.from(bytes)))
  // Most of a tar is padding, so most edits go to the fields of its headers.
  const filled = [...tar.keys()].filter((at) => tar[at] !== 0 || tar[at - 1] !== 0)
  const overwritten = fc
    .array(fc.tuple(fc.noBias(fc.constantFrom(...filled)), fc.constantFrom(...'0127x5/.\0\n\x80\xff', '../')), {
      minLength: 1,
      maxLength: 3,
    })
    .map((edits) => edits.reduce((bytes, [at, text]) => (bytes.write(text, at, 'latin1'), bytes), Buffer.from(tar)))
  const archives = fc.oneof(
    { arbitrary: overwritten.map(archiveOf), weight: 3 },
    damagedBytes(tar).map(archiveOf),
    damagedBytes(archiveOf(tar)),
  )

  const outer = folderWith()
  const root = join(outer, '1/2/3/4/workspace')
  fs.mkdirSync(root, { recursive: true })
  const pathsIn = (folder) => snapshot(folder).map(({ path }) => path)
  const empty = pathsIn(outer)
  async function check(archive) {
    const gate = { call: async () => ({ data: archive.toString('base64') }) }
    // Whoever uploads an archive also gives its digest.
    const recorded = {
      digest: hash('sha256', archive),
      storedBytes: archive.length,
      bytes: entries.bytes + state.length,
      entries: entries.length,
    }
    const restored = await accepted(
      () => restore(gate, ID, recorded, { workspace: root }),
      'checkpoint_damaged',
      'restore_failed',
    )
    if (restored) {
      const paths = pathsIn(root).map((path) => join(root, path))
      expect(paths).toHaveLength(entries.length)
      for (const link of paths.filter((path) => fs.lstatSync(path).isSymbolicLink()))
        expect(relative(root, resolve(link, '..', fs.readlinkSync(link)))).not.toMatch(/^\.\.(\/|$)/)
      await restored.value.workspace.remove()
    }
    expect(pathsIn(outer)).toEqual(empty)
    return restored
  }
  expect((await check(archiveOf(tar))).value.state).toEqual({ step: 1 })
  await fuzz(archives, check, 80)
})
