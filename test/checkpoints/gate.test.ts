import { createHash, randomBytes, randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { openSession } from '#client'
import { KeyFolder } from '#keys'
import { Bus, JetStream } from '#nats'
import { limits } from '#protocol'
import { checkpointStream, checkpointSubject } from '#topology'
import { CheckpointSweeper } from '../../dist/services/action-ledger/deadlines/checkpoint-sweeper.js'
import { APPROVED, park, parkApproved, PATIENT } from '../promises/helpers.js'
import { eventually, refund, refundConfig, TestGate } from '../support/gate.js'
import { folderWith, snapshot } from './helpers.js'

const STREAM = checkpointStream('main').name
const MAX_BYTES = 8 * 1024 * 1024
const mustNotRun = () => {
  throw new Error('It ran')
}
const saving = (checkpoint, more = {}) => refund(200, { checkpoint, ...more })
const refusal = (promise) => promise.then(mustNotRun, (error) => error)

let gate, bot, dana, wire, keys, ledger, executor
const closers = []

async function storeAs(user) {
  const password = keys.read(`nats-${user}.key`)
  const bus = await Bus.connect({ url: gate.natsUrl, user, password, inboxPrefix: `_INBOX_${user}`, timeoutMs: 30_000 })
  closers.push(bus)
  return JetStream.on(bus)
}

beforeAll(async () => {
  gate = await TestGate.start(refundConfig(`checkpointMaxBytes: ${MAX_BYTES}`))
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
  closers.push((wire = await openSession({ url: gate.url, token: gate.token('agent', 'bot'), ...PATIENT })))
  keys = new KeyFolder(join(gate.data, 'keys'))
  ledger = await storeAs('action-ledger')
  executor = await storeAs('capability-executor')
})
afterAll(async () => {
  await Promise.all(closers.map((each) => each.close()))
  await gate?.dispose()
})

const receiptsOf = async (actionId) => (await bot.receipts({ actionId })).items
const planOf = async (actionId) => (await receiptsOf(actionId))[0].data
const stored = async (key) => (await ledger.subjectsOf(STREAM, checkpointSubject('main', key, '*'))).size
const newest = async () => (await bot.listActions({ limit: 1 })).items[0]?.actionId

async function expectDeleted(actionId) {
  const { key } = (await planOf(actionId)).checkpoint
  await eventually(async () => (await stored(key)) === 0)
}

/** Uploads one chunk by hand, and gives what a request would say of it. */
async function uploadOf(chunk) {
  const uploadId = randomUUID()
  await wire.call('putChunk', { uploadId, index: 0, data: chunk.toString('base64') })
  return { uploadId, digest: createHash('sha256').update(chunk).digest('hex'), bytes: 1, storedBytes: chunk.length }
}

describe('a checkpoint', () => {
  test.each(['nats', 'http'])('over %s comes back as it was saved, whatever became of the folder', async (link) => {
    const agent = await gate.connect('agent', 'bot', { link, ...PATIENT })
    const workspace = folderWith({ 'lib/big': randomBytes(3e6), 'run.sh': 'reviewed' })
    const [saved, state, last] = [snapshot(workspace), { history: 'é'.repeat(1e6) }, {}]
    const onProgress = ({ phase, doneBytes, totalBytes }) => (last[phase] = doneBytes / totalBytes)
    const actionId = await parkApproved(agent, dana, saving({ state, workspace, onProgress }))
    fs.writeFileSync(join(workspace, 'run.sh'), 'rewritten')
    const { checkpoint } = await dana.getAction(actionId)
    expect(checkpoint).toMatchObject({ bytes: 5_000_022, entries: 3 })
    expect((await planOf(actionId)).checkpoint).toMatchObject(checkpoint)

    const to = join(folderWith(), 'new')
    const given = await agent.continueAction(actionId, (running) => running.checkpoint, { workspace: to, onProgress })
    expect(given).toEqual({ state, workspace: to })
    expect(snapshot(to)).toEqual(saved)
    expect(last).toEqual({ saving: 1, downloading: 1, restoring: 1 })
    const consumed = (await receiptsOf(actionId)).find(({ type }) => type === 'capability.consumed')
    expect(consumed.data.checkpointDigest).toBe(checkpoint.digest)
    await expectDeleted(actionId)
  })

  test('is restored for a worker into a temporary folder, also when policy allows at once', async () => {
    const checkpoint = { state: [1], workspace: folderWith({ a: 'saved' }) }
    await bot.prepareAction({ tool: 'orders.pack', input: { n: 1 }, user: 'sam', checkpoint })
    let seen
    const pack = (input, { checkpoint }) =>
      (seen = { input, ...checkpoint, a: fs.readFileSync(join(checkpoint.workspace, 'a'), 'utf8') })
    const worker = bot.serve({ 'orders.pack': pack })
    await eventually(() => seen).finally(() => worker.stop())
    expect(seen).toMatchObject({ input: { n: 1 }, state: [1], a: 'saved' })
    expect(fs.existsSync(seen.workspace)).toBe(false)
    const request = refund(20, { checkpoint: { state: null } })
    expect(await bot.run(request, (running) => running.checkpoint)).toEqual({ state: null })
  })

  test('is the first one, when a request is repeated with other bytes', async () => {
    const repeat = (state) => bot.prepareAction(saving({ state }, { idempotencyKey: 'repeated' }))
    const { actionId } = await repeat('first')
    expect(await repeat('second')).toMatchObject({ actionId, status: 'pending_approval' })
    await dana.resolveActionApproval(actionId, APPROVED)
    expect(await bot.continueAction(actionId, ({ checkpoint }) => checkpoint.state)).toBe('first')
    expect(await repeat('third')).toMatchObject({ actionId, status: 'succeeded' })
  })

  test('that is gone does not keep a retried request from finding its action', async () => {
    const request = refund(9000, { upload: await uploadOf(Buffer.from('x')), idempotencyKey: 'retried' })
    const { actionId } = await bot.prepareAction(request)
    await expectDeleted(actionId)
    expect(await bot.prepareAction(request)).toMatchObject({ actionId, status: 'denied' })
  })

  test('is encrypted, and only for its own agent and tenant', async () => {
    const chunk = Buffer.from('a secret in the clear')
    const actionId = await park(bot, refund(200, { tenant: 'acme', upload: await uploadOf(chunk) }))
    const { key } = (await planOf(actionId)).checkpoint
    const { bytes } = await ledger.lastOn(STREAM, checkpointSubject('main', key, 0))
    expect(Buffer.from(bytes).includes('secret')).toBe(false)
    const read = (...who) =>
      gate.http('GET', `/v1/actions/${actionId}/checkpoint?index=0`, { token: gate.token(...who) })
    expect((await read('agent', 'bot', 'acme')).body).toEqual({ data: chunk.toString('base64') })
    const others = [
      ['agent', 'other'],
      ['agent', 'bot', 'rival'],
      ['approver', 'dana'],
      ['operator', 'op'],
    ]
    expect(await Promise.all(others.map(async (who) => (await read(...who)).status))).toEqual([404, 404, 403, 403])
  })

  test('is deleted when its action is cancelled or denied, or expires', async () => {
    const [cancelled, denied] = [
      await parkApproved(bot, dana, saving({ state: 1 })),
      await park(bot, saving({ state: 2 })),
    ]
    expect(await stored((await planOf(cancelled)).checkpoint.key)).toBe(2)
    await bot.cancelAction(cancelled)
    await dana.resolveActionApproval(denied, { decision: 'denied' })
    const { actionId: refused } = await bot.prepareAction(refund(9000, { checkpoint: { state: 3 } }))
    const { actionId: expired } = await bot.prepareAction(saving({ state: 4 }, { expiresInMs: 50 }))
    for (const actionId of [cancelled, denied, refused, expired]) await expectDeleted(actionId)
    expect((await refusal(wire.call('getChunk', { actionId: cancelled, index: 0 }))).code).toBe('action_ended')
  })
})

describe('nobody is asked', () => {
  test('about what could not be restored', async () => {
    const before = await newest()
    const workspace = folderWith({ small: 'x', 'out/huge.bin': Buffer.alloc(MAX_BYTES) })
    expect(await refusal(bot.prepareAction(saving({ workspace })))).toMatchObject({
      code: 'checkpoint_too_large',
      message: expect.stringContaining('The largest files: out/huge.bin (8 MiB), small (1 B)'),
    })
    fs.symlinkSync('..', join(workspace, 'up'))
    const cases = [
      [{ workspace, exclude: ['out'] }, 'workspace_unsavable'],
      [{ workspace: join(workspace, 'absent') }, 'workspace_unsavable'],
      [{ state: new Map() }, 'invalid_input'],
      [{ workspace: '' }, 'invalid_request'],
      [{ workspace, excludes: ['up'] }, 'invalid_request'],
      [{}, 'invalid_request'],
    ]
    for (const [checkpoint, code] of cases)
      expect((await refusal(bot.prepareAction(saving(checkpoint)))).code).toBe(code)
    expect(await newest()).toBe(before)
    await park(bot, saving({ workspace, exclude: ['out', 'up'] }))
  })

  test("about an upload that is not whole, too large or another action's", async () => {
    const taken = await uploadOf(Buffer.from('x'))
    const before = await park(bot, refund(200, { upload: taken }))
    const codeOf = async (upload) => (await refusal(bot.prepareAction(refund(200, { upload })))).code
    const fresh = async (changes) => ({ ...(await uploadOf(Buffer.from('x'))), ...changes })
    expect(await codeOf(taken)).toBe('upload_incomplete')
    expect(await codeOf(await fresh({ storedBytes: 2 }))).toBe('upload_incomplete')
    expect(await codeOf(await fresh({ storedBytes: limits.chunkBytes + 1 }))).toBe('upload_incomplete')
    expect(await codeOf(await fresh({ bytes: MAX_BYTES + 1 }))).toBe('checkpoint_too_large')
    expect(await newest()).toBe(before)

    const put = (index, data) => wire.call('putChunk', { uploadId: taken.uploadId, index, data })
    expect(await put(0, btoa('x'))).toEqual({ bytes: 1 })
    expect((await refusal(put(0, btoa('y')))).code).toBe('idempotency_conflict')
    expect((await refusal(put(MAX_BYTES / limits.chunkBytes, btoa('x')))).code).toBe('checkpoint_too_large')
    expect((await refusal(put(1, '!!!!'))).code).toBe('invalid_request')
  })
})

describe('nothing runs, and the approval is not spent,', () => {
  async function expectRefused(actionId, code, workspace = folderWith()) {
    const before = snapshot(workspace)
    expect((await refusal(bot.continueAction(actionId, mustNotRun, { workspace }))).code).toBe(code)
    expect(snapshot(workspace)).toEqual(before)
    expect((await bot.getAction(actionId)).status).toBe('approved')
  }

  test('if the stored checkpoint is swapped for another', async () => {
    const parked = (script) => parkApproved(bot, dana, saving({ workspace: folderWith({ script }) }))
    const ids = [await parked('reviewed'), await parked('swapped!')]
    const [own, other] = (await Promise.all(ids.map(planOf))).map(({ checkpoint }) =>
      checkpointSubject('main', checkpoint.key, 0),
    )
    await executor.client.publish(own, (await ledger.lastOn(STREAM, other)).bytes)
    await expectRefused(ids[0], 'checkpoint_damaged')
  })

  test('if a sound archive does not have the digest on record', async () => {
    const original = await park(bot, saving({ workspace: folderWith({ script: 'x' }) }))
    const { data } = await wire.call('getChunk', { actionId: original, index: 0 })
    const upload = { ...(await uploadOf(Buffer.from(data, 'base64'))), entries: 1, digest: '0'.repeat(64) }
    await expectRefused(await parkApproved(bot, dana, refund(200, { upload })), 'checkpoint_damaged')
  })

  test('if the folder is not empty, or the digest is not presented', async () => {
    const actionId = await parkApproved(bot, dana, saving({ workspace: folderWith({ a: 'saved' }) }))
    await expectRefused(actionId, 'restore_failed', folderWith({ mine: 'kept' }))
    const execute = (checkpointDigest?) => refusal(wire.call('execute', { actionId, attemptId: 'a', checkpointDigest }))
    expect((await execute()).code).toBe('checkpoint_required')
    expect((await execute('0'.repeat(64))).code).toBe('checkpoint_damaged')

    const folders = [folderWith(), folderWith()]
    const tries = folders.map((workspace) =>
      bot.continueAction(actionId, () => 'ran', { workspace }).catch(({ code }) => code),
    )
    expect((await Promise.all(tries)).sort()).toEqual(['action_ended', 'ran'])
    expect(folders.flatMap((folder) => fs.readdirSync(folder))).toEqual(['a'])
  })
})

describe('pause and resume', () => {
  const cli = (...args) =>
    gate.cli(args, { env: { HOLDPOINT_URL: gate.url, HOLDPOINT_TOKEN: gate.token('agent', 'bot') } })
  const pause = (amount, ...more) =>
    cli('pause', 'refund.issue', JSON.stringify(refund(amount).input), '--user', 'sam', ...more)

  test('carry a job across an approval, and run its command once', async () => {
    const script = 'cat "$HOLDPOINT_INPUT_FILE" "$HOLDPOINT_STATE_FILE"; echo " $1 ${HOLDPOINT_TOKEN-none}" *'
    const workspace = folderWith({ 'go.sh': script, 'state.json': '[7]' })
    const paused = await pause(
      200,
      '--workspace',
      workspace,
      '--exclude',
      '*.json',
      '--state',
      join(workspace, 'state.json'),
    )
    expect(paused).toMatchObject({ code: 3, stdout: expect.stringMatching(/^act_\w+\n$/) })
    const actionId = paused.stdout.trim()
    const resume = (...options) => cli('resume', actionId, ...options, '--', 'sh', 'go.sh', '--json; $HOME')
    expect(await resume()).toMatchObject({ code: 3, stdout: '' })
    await dana.resolveActionApproval(actionId, APPROVED)
    expect(await resume('--tool', 'deploy')).toMatchObject({ code: 1, stdout: '' })
    expect(await resume()).toMatchObject({
      code: 0,
      stdout: '{"orderId":"A-1","amount":200}[7] --json; $HOME none go.sh\n',
    })
    expect(await resume()).toMatchObject({ code: 5, stdout: '' })
  })

  test('tell a denial from a command that failed', async () => {
    const workspace = folderWith()
    expect((await pause(9000, '--workspace', workspace)).code).toBe(4)
    const allowed = await pause(20, '--workspace', workspace, '--json')
    const { actionId, ...rest } = JSON.parse(allowed.stdout)
    expect([allowed.code, rest]).toEqual([0, { status: 'approved' }])
    const failed = await cli('resume', actionId, '--', 'sh', '-c', 'exit 4')
    expect(failed).toMatchObject({ code: 2, stderr: expect.stringContaining('exited with 4') })
    expect((await bot.getAction(actionId)).status).toBe('failed')
  })
})

test("the sweeper takes the uploads that no action needs, once they are old, and a parked action's outlasts a restart", async () => {
  const request = saving({ state: 'kept' }, { idempotencyKey: 'swept' })
  const actionId = await parkApproved(bot, dana, request)
  const { checkpoint } = await planOf(actionId)
  await bot.prepareAction(request)
  const abandoned = await uploadOf(Buffer.from('abandoned'))
  const young = await uploadOf(Buffer.from('young'))
  const find = async (id) => (id === actionId ? { status: 'approved', plan: { checkpoint } } : undefined)
  const context = { runtime: { jetStream: ledger, keys }, stream: 'main', signal: new AbortController().signal }
  const sweeper = new CheckpointSweeper(context, find)
  await sweeper.sweep(Date.now())
  await park(bot, refund(200, { upload: young }))

  await sweeper.sweep(Date.now() + 3_600_000)
  expect(await stored('*')).toBe(2)
  expect((await refusal(bot.prepareAction(refund(200, { upload: abandoned })))).code).toBe('upload_incomplete')

  // A new term finds what the last one left: here, the upload of one more repeat.
  // After kill -9 the server may bring back what was purged, so this looks for that upload and does not count.
  const subjects = () => ledger.subjectsOf(STREAM, checkpointSubject('main', '*', '*'))
  const before = await subjects()
  await bot.prepareAction(request)
  const left = [...(await subjects())].find((subject) => !before.has(subject))
  expect(left).toBeDefined()
  await gate.restart()
  await eventually(async () => !(await subjects()).has(left))
  expect(await bot.continueAction(actionId, (running) => running.checkpoint.state)).toBe('kept')
})
