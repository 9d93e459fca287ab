import { once } from 'node:events'
import { cpSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { connect } from 'nats'
import { Webhook } from 'standardwebhooks'
import { KeyFolder } from '#keys'
import { readAnchorFile, tipOf, verifyExport, verifyProof } from '#receipts'
import { failure, json, printed, save } from '../cli/helpers.js'
import { APPROVED, exportOf, PATIENT } from '../promises/helpers.js'
import { eventually, TestGate } from '../support/gate.js'
import { chainOf } from './chains.js'
import { known, unpackFormat1 } from './format-1.js'

const secret = `whsec_${Buffer.alloc(32, 7).toString('base64')}`
const gate = new TestGate()
const keys = new KeyFolder(join(gate.data, 'keys'))
const anchorFile = join(gate.folder, 'anchors.jsonl')
const offline = ['receipts', 'verify', '--data', 'no-such-folder', '--key', 'pinned.pem']
const { ids } = known
const posted = []
let bot, rotation, retiredKey

/** It fails its first request. */
const receiver = createServer(async (request, response) => {
  posted.push(new Webhook(secret).verify(await text(request), request.headers))
  response.writeHead(posted.length === 1 ? 503 : 204).end()
})
const metrics = async () => (await gate.http('GET', '/metrics', { token: gate.token('operator', 'ops') })).body

// The folder of release 0.1.0, without its read model, so that the ledger replays what the old key signed.
beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening')
  await unpackFormat1(gate.data)
  retiredKey = keys.read('signing.pem')
  rotation = await json(gate, ['keys', 'rotate'])
  const webhook = { url: `http://127.0.0.1:${receiver.address().port}`, secret }
  const anchors = `anchors: ${JSON.stringify({ file: 'anchors.jsonl', webhook, everyMs: 1000 })},`
  const config = readFileSync(new URL('format-1/holdpoint.config.ts', import.meta.url), 'utf8')
  await gate.start(config.replace('actionTtlMs', `${anchors} actionTtlMs`))
  bot = await gate.connect('agent', 'bot', PATIENT)
  await (await gate.connect('approver', 'dana', PATIENT)).resolveActionApproval(ids.pending, APPROVED)
  await bot.continueAction(ids.pending, () => {})
  save(gate, 'pinned.pem', known.publicKey)
  save(gate, 'today.pem', await printed(gate, ['receipts', 'key']))
}, 180_000)

afterAll(async () => {
  await gate.dispose()
  receiver.close()
})

test('after a rotation the log verifies, from the key that an auditor pinned and the anchors as they were written', async () => {
  expect(rotation.retired).toEqual([known.anchor.tips[0].keyId])
  expect(await bot.verifyDurableReceipts()).toMatchObject({ ok: true })
  await eventually(() => readFileSync(anchorFile, 'utf8').includes(rotation.keyId))
  cpSync(anchorFile, `${anchorFile}.copy`)
  const log = await exportOf(gate)
  const args = [...offline, '--key', 'today.pem', '--anchor', 'anchors.jsonl.copy', '-']
  expect(await printed(gate, args, { input: log })).toMatch(/^Intact: 2 chains.*nothing that the anchor covers/)
  expect((await verifyExport(log, known.publicKey)).reason).toContain('after a rotation')
})

test('a proof that spans the rotation verifies offline, and confirms its input', async () => {
  const proof = await printed(gate, ['receipts', 'export', '--action', ids.pending])
  expect([...new Set(proof.match(/act_\w+/g))]).toEqual([ids.pending])
  save(gate, 'proof.jsonl', proof)
  const args = [...offline, '--key', 'today.pem', 'proof.jsonl', '--input']
  const saved = save(gate, 'input.json', '\uFEFF{\r\n  "amount": 250.0,\r\n  "orderId": "A-5 \\u00e9"\r\n}\r\n')
  expect(await printed(gate, [...args, saved])).toMatch(/^Genuine: 8 receipts[^]*started with[^]*approved dana/)
  const wrong = await gate.cli([...args, save(gate, 'other.json', '{"amount":2500,"orderId":"A-5 é"}')])
  expect(wrong).toMatchObject({ code: 1, stdout: expect.stringContaining('WRONG INPUT') })
  expect(await failure(gate, [...args, saved, '--anchor', anchorFile], 'usage')).toContain('whole log')
})

test('over HTTP, a proof is for whoever may see the action', async () => {
  const get = (token) => gate.http('GET', `/v1/actions/${ids.edited}/proof`, { token })
  const { publicKey } = (await gate.http('GET', '/v1/receipts/key', { token: known.tokens.bot })).body
  const { body } = await get(known.tokens.bot)
  expect([body.more, (await verifyProof(body.lines, publicKey)).actionId]).toEqual([false, ids.edited])
  expect((await get(known.tokens.deployer)).status).toBe(404)
  expect((await get(gate.token('auditor', 'ada', 'acme'))).status).toBe(404)
})

test('the export as CSV has a row for each receipt', async () => {
  const rows = (await printed(gate, ['receipts', 'export', '--format', 'csv'])).split('\r\n')
  expect(rows).toHaveLength((await exportOf(gate)).split('\n').length + 1)
  expect(rows[1]).toContain(`"action.planned","${ids.succeeded}","bot","refund.issue","sam"`)
})

test('anchors reach the webhook, signed, after a failure too; and the metrics say so', async () => {
  const { tips } = (await gate.http('GET', '/v1/receipts/anchor', { token: known.tokens.ops })).body
  await eventually(() => (expect(posted.slice(1).at(-1).tips).toEqual(tips), true))
  await eventually(async () => /holdpoint_anchor_timestamp_seconds{target="webhook"} [1-9]/.test(await metrics()))
  expect((await metrics()).split('\n')).toEqual(
    expect.arrayContaining([
      'holdpoint_anchor_failures_total{target="webhook"} 1',
      'holdpoint_verification_ok{stream="main"} 1',
      `holdpoint_verified_seq{stream="main"} ${tips[0].seq}`,
    ]),
  )
})

test('keys from before the rotation do not start the gate', async () => {
  await gate.signal(gate.process, 'SIGTERM')
  const [ring, signing] = [keys.read('signing.pub.pem'), keys.read('signing.pem')]
  const put = (...pems) => ['pub.pem', 'pem'].map((end, at) => save(gate, `.holdpoint/keys/signing.${end}`, pems[at]))
  put(known.publicKey, retiredKey)
  const { code, stderr } = await gate.cli(['up', '--port', '0'])
  expect([code, stderr]).toEqual([1, expect.stringMatching(`key_mismatch.*signed with the key ${rotation.keyId}`)])
  put(ring, signing)
})

test('the keys that nothing stored depends on can be replaced, as the docs say', async () => {
  const fresh = new KeyFolder(join(gate.folder, 'fresh'))
  fresh.create()
  const [manifest, donor] = [keys, fresh].map(({ path }) =>
    JSON.parse(readFileSync(join(path, 'manifest.json'), 'utf8')),
  )
  for (const file of Object.keys(donor.fingerprints).filter((name) => /^(nats-|login|tokens|ledger)/.test(name))) {
    cpSync(join(fresh.path, file), join(keys.path, file))
    manifest.fingerprints[file] = donor.fingerprints[file]
  }
  save(gate, '.holdpoint/keys/manifest.json', JSON.stringify(manifest))
  await gate.start()
  expect((await gate.http('GET', '/v1/actions', { token: known.tokens.ops })).status).toBe(401)
  bot = await gate.connect('agent', 'bot', PATIENT)
  expect(await bot.continueAction(ids.edited, ({ input }) => input.amount)).toBe(350)
})

test('a commit by the retired key is noticed, and that chain is anchored no more', async () => {
  const main = (await exportOf(gate)).match(/^.*"stream":"main".*\n/gm).join('')
  const login = { user: 'action-ledger', pass: keys.read('nats-action-ledger.key') }
  const nats = await connect({ servers: gate.natsUrl, ...login, inboxPrefix: '_INBOX_action-ledger' })
  await nats.jetstream().publish('holdpoint.log.main', chainOf([[{}]], retiredKey, tipOf(main))[0])
  await nats.close()

  await eventually(async () => (await metrics()).includes('holdpoint_verification_ok{stream="main"} 0'))
  await eventually(() => /"level":"error".*Verification failed.*may not sign/.test(gate.output))
  const seen = posted.length
  await eventually(() => posted.length > seen + 1)
  expect(posted.at(-1).tips).toMatchObject([{ stream: 'releases' }])
  expect((await readAnchorFile(anchorFile)).at(-1).seq).toBeLessThanOrEqual(tipOf(main).seq)
  expect(await bot.verifyDurableReceipts()).toMatchObject({ ok: false, firstBadSeq: tipOf(main).seq + 1 })
})
