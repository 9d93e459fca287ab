import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { CONFIG, order } from '../interfaces/config.js'
import { eventually, refund, TestGate } from '../support/gate.js'
import { failure, json, printed, save } from './helpers.js'

let gate, bot
beforeAll(async () => {
  gate = await TestGate.start(CONFIG)
  bot = await gate.connect('agent', 'bot')
})
afterAll(() => gate?.dispose())

const plan = async (request = refund(200)) => (await bot.prepareAction(request)).actionId

describe('through the data folder', () => {
  test('pending and list', async () => {
    const user = randomUUID().slice(0, 8)
    expect(await printed(gate, ['pending', '--user', user])).toBe('Nothing awaits approval.\n')
    const [waiting, denied] = [await plan(refund(200, { user })), await plan(refund(900, { user }))]
    expect(await printed(gate, ['pending', '--user', user])).toMatch(
      new RegExp(`^ACTION .* SUMMARY\n${waiting} +refund.issue +${user} +finance +in 23h +Refund 200 for A-1\n$`),
    )
    expect(await json(gate, ['pending', '--user', user])).toMatchObject({ items: [{ actionId: waiting }] })
    expect(await printed(gate, ['list', '--user', user, '--status', 'denied'])).toMatch(`${denied}  denied`)
    expect(await printed(gate, ['list', '--user', user, '--limit', '1'])).toContain('There are more')
    expect((await json(gate, ['list', '--user', user, '--all'])).items).toHaveLength(2)
  })

  test('show, approve and deny', async () => {
    const [first, second] = [await plan(), await plan()]
    const shown = await printed(gate, ['show', first])
    for (const part of [/Status +pending_approval/, /ask by rule 3: Over \$50/, /"amount": 200/, /approval\.requested/])
      expect(shown).toMatch(part)

    expect(await failure(gate, ['approve', first], 'usage')).toContain('--as')
    await failure(gate, ['approve', first, '--as', 'lee'], 'forbidden')
    expect(await printed(gate, ['approve', first, '--as', 'dana'])).toBe(`${first} (refund.issue) is now approved.\n`)
    const late = await failure(gate, ['deny', first, '--as', 'omar', '--json'], 'already_decided')
    expect(JSON.parse(late).error.by).toBe('dana')
    const { approval, receipts } = await json(gate, ['show', first])
    expect(approval.votes).toMatchObject([{ approver: 'dana', via: 'cli', relay: expect.stringMatching(/^local:/) }])
    expect(receipts).toHaveLength(4)

    const denied = await json(gate, ['deny', second, '--as', 'omar', '--reason', 'use staging'])
    expect(denied).toMatchObject({ status: 'denied', by: 'omar', reason: 'use staging' })
  })

  test('a vote short of the quorum says so', async () => {
    const actionId = await plan(order({}, { tool: 'contract.sign' }))
    expect(await printed(gate, ['approve', actionId, '--as', 'lee'])).toContain('has 1 of 2 approvals')
  })

  test('cancel and settle', async () => {
    const actionId = await plan()
    expect(await printed(gate, ['cancel', actionId, '--reason', 'a slip'])).toContain('is now cancelled')
    expect(await json(gate, ['cancel', actionId])).toMatchObject({ status: 'cancelled', reason: 'a slip' })
    await bot.run(order({}, { tool: 'orders.brief' }), async ({ actionId }) => {
      await eventually(async () => (await bot.getAction(actionId)).status === 'unknown')
      await failure(gate, ['cancel', actionId], 'action_ended')
      expect(await printed(gate, ['settle', actionId, 'succeeded'])).toContain('is now succeeded')
      await failure(gate, ['settle', actionId, 'failed', '--json'], 'outcome_conflict')
    })
  })

  test('an unknown id', async () => {
    await failure(gate, ['show', `act_main_${'0'.repeat(24)}`], 'not_found')
    await failure(gate, ['approve', 'nonsense', '--as', 'dana', '--json'], 'not_found')
  })

  test("users' text stays text", async () => {
    const text = 'a\x1b[2J\x9b31m\r\nForged line\u202e\u2028\u200b\u3164\u{e0101}\x07z'
    const user = 'sam\u202e\u2028'
    const actionId = await plan({ tool: 'refund.issue', input: { orderId: text, amount: 200 }, user })
    const outputs = [await printed(gate, ['pending', '--user', user]), await printed(gate, ['show', actionId])]
    const asJson = await printed(gate, ['show', actionId, '--json'])
    await printed(gate, ['deny', actionId, '--as', 'dana', '--reason', text])
    outputs.push(await printed(gate, ['show', actionId]), await failure(gate, ['show', text], 'not_found'))

    for (const output of [...outputs, asJson]) {
      expect(output).toMatch(/^[ -~\n…]*$/)
      expect(output).not.toMatch(/^Forged/m)
    }
    expect(outputs[0]).toContain('a\\u001b[2J')
    expect(JSON.parse(asJson)).toMatchObject({ user, input: { orderId: text } })
  })
})

describe('through HOLDPOINT_URL', () => {
  const remote = (url, token) => ({ env: { HOLDPOINT_URL: url, HOLDPOINT_TOKEN: token } })
  const elsewhere = ['--data', 'no-such-folder']

  test.each(['url', 'natsUrl'])('a token from the command line decides at the %s', async (url) => {
    const token = await printed(gate, ['token', 'approver', 'dana'])
    expect(token).toMatch(/^\S+\n$/)
    const [options, actionId] = [remote(gate[url], token), await plan()]
    expect(await printed(gate, ['pending', ...elsewhere], options)).toContain(actionId)
    await failure(gate, ['approve', actionId, '--as', 'omar', ...elsewhere], 'forbidden', options)
    expect((await json(gate, ['approve', actionId, ...elsewhere], options)).approval.votes[0].approver).toBe('dana')
  })

  test('an auditor verifies, and an agent cannot approve', async () => {
    const actionId = await plan()
    const auditor = remote(gate.url, gate.token('auditor', 'ann'))
    expect(await printed(gate, ['receipts', 'verify', ...elsewhere], auditor)).toContain('Intact')
    await failure(
      gate,
      ['approve', actionId, '--as', 'dana'],
      'forbidden',
      remote(gate.url, gate.token('agent', 'bot')),
    )
    await failure(gate, ['pending'], 'unauthenticated', remote(gate.url, ''))
  })
})

describe('receipts', () => {
  let actionId, log, key, anchor
  beforeAll(async () => {
    for (let count = 0; count < 25; count++) actionId = await plan(refund(900))
    ;[log, key, anchor] = await Promise.all(
      ['export', 'key', 'anchor'].map((name) => printed(gate, ['receipts', name])),
    )
    save(gate, 'key.pem', key)
    save(gate, 'anchor.json', anchor)
  })
  const parsed = (lines) =>
    lines
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line))
  const offline = ['receipts', 'verify', '--data', 'no-such-folder', '--key', 'key.pem']

  test('tail and export print the log', async () => {
    const receipts = parsed(log)
    expect(parsed(await printed(gate, ['receipts', 'tail', '-n', '45', '--json']))).toEqual(receipts.slice(-45))
    expect(await printed(gate, ['receipts', 'tail', '-n', '1'])).toMatch(
      new RegExp(`^.* policy.decision +${actionId}\n$`),
    )
    expect(parsed(await printed(gate, ['receipts', 'export', '--action', actionId]))).toMatchObject(receipts.slice(-2))
    expect(await json(gate, ['receipts', 'key'])).toEqual({ publicKey: key })
  })

  test('verify checks the running gate, a file or standard input', async () => {
    const receipts = parsed(log).length
    expect(await printed(gate, ['receipts', 'verify'])).toContain(`Intact: 1 chain, ${receipts} receipts.`)
    const onWindows = save(gate, 'log.jsonl', `\ufeff${log.replaceAll('\n', '\r\n')}\r\n`)
    expect(await json(gate, [...offline, onWindows, '--anchor', 'anchor.json'])).toMatchObject({ ok: true, receipts })
    expect(await printed(gate, [...offline, '-'], { input: log })).toContain('Intact')
  })

  test('verify exits 1 and names the first bad receipt', async () => {
    const input = log.replace(/^\{"seq":3,.*\n/m, '')
    const readable = await gate.cli([...offline, '-'], { input })
    expect(readable).toMatchObject({ code: 1, stdout: expect.stringContaining('BROKEN at receipt 3') })
    const emptied = await gate.cli([...offline, '-', '--anchor', 'anchor.json', '--json'])
    expect([emptied.code, JSON.parse(emptied.stdout)]).toMatchObject([1, { ok: false, firstBadSeq: 1 }])
  })

  test('verify names a file that it cannot use', async () => {
    expect(await failure(gate, [...offline, 'absent.jsonl'], 'usage')).toContain('absent.jsonl')
    expect(await failure(gate, [...offline, '-', '--anchor', 'key.pem'], 'usage')).toContain('key.pem')
    expect(await failure(gate, [...offline, save(gate, 'failed.jsonl', '')], 'usage')).toContain('is empty')
    await failure(gate, ['receipts', 'verify', '--key', 'anchor.json'], 'key_mismatch')
  })

  test('tail --follow prints what comes later', async () => {
    const child = gate.spawn(['receipts', 'tail', '-n', '1', '--follow'])
    let output = ''
    child.stdout.on('data', (text) => (output += text))
    try {
      await eventually(() => output)
      const later = await plan(refund(900))
      await eventually(() => output.split(later).length === 3)
      expect(output.trimEnd().split('\n')).toHaveLength(3)
    } finally {
      await gate.kill(child)
    }
  })
})
