import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals'
import { connect } from '#holdpoint'
import { verifyExport } from '#receipts'
import { APPROVED, exportOf, PATIENT } from '../promises/helpers.js'
import { eventually, TestGate } from '../support/gate.js'
import { installFormat1, known, knownLog } from './format-1.js'

const gate = new TestGate()
const { ids, tokens } = known
const refund = (orderId, amount) => ({ tool: 'refund.issue', input: { orderId, amount }, user: 'sam' })
let bot, deployer, dana, omar, ops

beforeAll(async () => {
  await installFormat1(gate)
  await gate.start()
  const connecting = Object.values(tokens).map((token) => connect({ url: gate.natsUrl, token, ...PATIENT }))
  gate.clients.push(...(await Promise.all(connecting)))
  ;[bot, deployer, dana, omar, ops] = gate.clients
}, 180_000)
afterAll(() => gate.dispose())

describe('the data folder of release 0.1.0', () => {
  test('has its event that was waiting planned', async () => {
    const waiting = await eventually(async () => (await ops.listActions({ resource: 'waiting' })).items[0])
    expect(waiting.status).toBe('pending_approval')
  })

  test('lists its actions as that release did', async () => {
    const { items } = await ops.listActions()
    expect(items.filter(({ resource }) => resource !== 'waiting')).toMatchObject(known.actions)
    expect((await dana.listActions({ status: 'pending_approval' })).items).toHaveLength(3)
  })

  test('gives its log byte for byte', async () => {
    expect((await exportOf(gate)).split('\n')).toEqual(expect.arrayContaining(knownLog.split('\n')))
    expect((await ops.receipts({ actionId: ids.succeeded })).items).toHaveLength(8)
  })

  test('has its pending action approved and run, on the review copy', async () => {
    await dana.resolveActionApproval(ids.pending, APPROVED)
    expect(await bot.continueAction(ids.pending, (execution) => execution)).toMatchObject({
      input: { orderId: 'A-5 é', amount: 250 },
      tenant: 'acme',
      context: { thread: 7 },
    })
  })

  test('keeps an edit, half a quorum and a standing approval', async () => {
    expect(await bot.continueAction(ids.edited, ({ input }) => input.amount)).toBe(350)
    expect((await omar.resolveActionApproval(ids.halfApproved, APPROVED)).status).toBe('approved')
    expect(await deployer.continueAction(ids.halfApproved, ({ input }) => input.version)).toBe('1.2.3')
    expect(await bot.run({ tool: 'cache.flush', input: {}, user: 'sam' }, () => 'flushed')).toBe('flushed')
  })

  test('honours its capability, once', async () => {
    const execute = () => bot.executeCapability(known.capability, refund('A-7', 20).input, () => 'ran')
    expect(await execute()).toBe('ran')
    await expect(execute()).rejects.toMatchObject({ code: 'capability_invalid' })
  })

  test('remembers an idempotency key, a denial and what a budget has spent', async () => {
    expect(await bot.prepareAction({ ...refund('A-1', 200), idempotencyKey: 'refund-A-1' })).toMatchObject({
      actionId: ids.succeeded,
      status: 'succeeded',
      reference: 'payment-42',
    })
    expect(await bot.prepareAction(refund('A-3', 300))).toMatchObject({ status: 'denied', reason: 'Refunded already' })
    const send = async (to) => (await bot.prepareAction({ tool: 'email.send', input: { to }, user: 'sam' })).status
    expect([await send('b'), await send('c')]).toEqual(['ready', 'pending_approval'])
  })

  test('gives back its checkpoint, hosted result and dead letter', async () => {
    const read = ({ checkpoint }) => [checkpoint.state, readFileSync(join(checkpoint.workspace, 'letter.txt'), 'utf8')]
    expect(await bot.continueAction(ids.checkpointed, read)).toEqual([{ step: 3 }, 'We are sorry.'])
    expect(await bot.waitForResult(ids.hosted)).toEqual({ built: { month: 12 } })
    const { body } = await gate.http('GET', '/v1/dead-letters', { token: tokens.ops })
    expect(body.items).toMatchObject([{ agent: 'bot', code: 'malformed_json', event: 'not an event' }])
  })

  test('finds its grants, and can open them', async () => {
    expect((await ops.removeGrant({ connection: 'crm', user: 'sam' })).removed).toBe(true)
    // To put a grant, the gate opens the one that it replaces.
    await expect(ops.putGrant({ connection: 'crm', user: 'kim', refreshToken: 'new' })).resolves.toBeDefined()
  })

  test('still verifies with the key and the anchor of then, and nothing had to be rebuilt', async () => {
    const result = await verifyExport([await exportOf(gate)], known.publicKey, known.anchor.tips)
    expect(result).toMatchObject({ ok: true, streams: [{ stream: 'main' }, { stream: 'releases' }] })
    expect(gate.output).not.toMatch(/Rebuilding|"level":"(error|fatal)"/)
  })
})
