import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { eventually, refund, TestGate } from '../support/gate.js'
import { APPROVED, logOf, times } from './helpers.js'

let gate
beforeAll(async () => void (gate = await TestGate.start()))
afterAll(() => gate?.dispose())

/** Makes round trips until its connection is closed, noting the receipt behind each answer that it hears. */
async function work(bot, dana, heard) {
  for (;;) {
    const { actionId } = await bot.prepareAction(refund(200))
    heard.push(`${actionId} approval.requested`)
    await dana.resolveActionApproval(actionId, APPROVED)
    heard.push(`${actionId} approval.resolved`)
    const { capability } = await bot.resumeAction(actionId)
    heard.push(`${actionId} capability.issued`)
    const { attemptId } = await bot.session.call('execute', { capability, attemptId: crypto.randomUUID() })
    heard.push(`${actionId} execution.started`)
    await bot.session.call('outcome', { actionId, attemptId, status: 'succeeded' })
    heard.push(`${actionId} execution.succeeded`)
  }
}

test.each([300, 1100])(
  'after kill -9 under load, %i answers in, every answered transition is there',
  async (enough) => {
    const heard = []
    const clients = []
    const workers = []
    for (const link of ['nats', 'http']) {
      const pair = [await gate.connect('agent', 'bot', { link }), await gate.connect('approver', 'dana', { link })]
      clients.push(...pair)
      workers.push(...times(24, () => work(...pair, heard).catch((error) => error.code)))
    }
    await eventually(() => heard.length >= enough)
    await gate.kill()
    // Nobody is left to retry, so what is found afterwards was there before the kill.
    await Promise.all(clients.map((client) => client.close()))
    expect(new Set(await Promise.all(workers))).toEqual(new Set(['unavailable']))

    await gate.start()
    const kept = new Set((await logOf(gate)).map(({ actionId, type }) => `${actionId} ${type}`))
    expect(heard.filter((transition) => !kept.has(transition))).toEqual([])

    const auditor = await gate.connect('auditor', 'audit')
    expect(await auditor.verifyDurableReceipts()).toMatchObject({ ok: true, receipts: kept.size })
    const done = heard.filter((line) => line.endsWith('succeeded')).map((line) => line.split(' ')[0])
    const actions = await Promise.all(done.map((actionId) => auditor.getAction(actionId)))
    expect(new Set(actions.map(({ status }) => status))).toEqual(new Set(['succeeded']))
  },
)

// A killed process leaves its writes in the page cache, so only this setting stands between an answer and a power cut.
test('the server is told to fsync before it acknowledges', () => {
  expect(JSON.parse(readFileSync(join(gate.data, 'nats.conf'), 'utf8')).jetstream.sync_interval).toBe('always')
})
