import { afterAll, beforeAll, expect, jest, test } from '@jest/globals'
import { serviceNames } from '#keys'
import { callRoute, ledgerOperation, serviceRoute } from '#topology'
import { APPROVED, EIGHT_RECEIPTS, notes, park, PATIENT, times, typesOf, WIRING } from '../promises/helpers.js'
import { eventually, refund, refundConfig } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'

// A slow delivery lasts until its caller would have repeated it twice.
const hook = `async onApprovalRequest(request) {
  jot(request)
  if (request.resource === 'slow') await new Promise((resolve) => setTimeout(resolve, 2000))
}`

let gate, pairs, bot
beforeAll(async () => {
  gate = await SeparateGate.start(refundConfig(hook, WIRING))
  const pair = (link) =>
    Promise.all([
      gate.connect('agent', 'bot', { link, ...PATIENT }),
      gate.connect('approver', 'dana', { link, ...PATIENT }),
    ])
  pairs = await Promise.all(['nats', 'http'].map(pair))
  bot = pairs[0][0]
})
afterAll(() => gate?.dispose())

async function roundTrip([agent, approver]) {
  const tool = jest.fn()
  const actionId = await park(agent)
  await approver.resolveActionApproval(actionId, APPROVED)
  const { capability } = await agent.resumeAction(actionId)
  await agent.executeCapability(capability, undefined, tool)
  expect(tool.mock.calls).toMatchObject([[{ input: refund(200).input }]])
  const types = (await typesOf(agent, actionId)).filter((type) => !type.startsWith('delivery.'))
  // A late repeat of the plan finds the action approved, and is given a capability, which the resume then voids.
  const voided = types.findIndex((type, index) => type === 'capability.issued' && types[index + 1] === type)
  expect(types.filter((_, index) => index !== voided)).toEqual(EIGHT_RECEIPTS)
}

/** Keeps round trips going on both links through `upset`. Every one of them has to end as if nothing had happened. */
async function underLoad(upset) {
  const before = (await bot.verifyDurableReceipts()).receipts
  let [done, isOver] = [0, false]
  const load = times(6, async (index) => {
    for (; !isOver; done++) {
      await roundTrip(pairs[index % 2])
      await new Promise((resolve) => setTimeout(resolve, 20 * index))
    }
    await roundTrip(pairs[index % 2])
  })
  const upsetting = eventually(() => done >= 3)
    .then(upset)
    .finally(() => (isOver = true))
  await Promise.all([...load, upsetting])
  expect((await bot.verifyDurableReceipts()).receipts).toBeGreaterThanOrEqual(before + 8 * (done + 6))
}

test('an approval makes its round trip through five processes', async () => {
  for (const pair of pairs) await roundTrip(pair)
  expect((await gate.http('GET', '/readyz')).status).toBe(200)
  expect(await gate.cli(['receipts', 'verify'])).toMatchObject({ code: 0, stdout: expect.stringContaining('Intact') })
})

test.each(serviceNames)('nothing is lost or doubled when %s is killed', (name) =>
  underLoad(() => gate.restartService(name)),
)

test('nothing is lost or doubled when nats-server is killed under the running services', async () => {
  await underLoad(async () => {
    await gate.kill(gate.nats)
    await gate.startNats()
  })
  expect(Object.values(gate.services).map((child) => child.exitCode)).toEqual(serviceNames.map(() => null))
})

test('nor when it restarts once more, and so passes over the streams whose index the kill had left unwritten', async () => {
  const actionId = await park(bot)
  await gate.signal(gate.nats, 'SIGTERM')
  await gate.startNats()
  await pairs[0][1].resolveActionApproval(actionId, APPROVED)
  expect(await bot.continueAction(actionId, ({ input }) => input)).toEqual(refund(200).input)
  await roundTrip(pairs[1])
})

test('a consumer that vanishes comes back with no reconnect', async () => {
  const jetStream = await gate.jetStream()
  await jetStream.deleteConsumer(callRoute('prepare').stream.name, 'prepare')
  await jetStream.deleteConsumer(serviceRoute(ledgerOperation('main')).stream.name, 'leader-main')
  await roundTrip(pairs[0])
})

test('a ledger takes its commands although release 0.1.0 has left its own consumer behind', async () => {
  const jetStream = await gate.jetStream()
  const { stream, consumer } = serviceRoute(ledgerOperation('main'))
  await gate.kill(gate.services['action-ledger'])
  await jetStream.deleteConsumer(stream.name, 'leader-main')
  await jetStream.ensureConsumer(stream.name, { ...consumer, deliverTo: `${consumer.deliverTo}.gone` })
  await gate.startService('action-ledger')
  await roundTrip(pairs[0])
})

test('an id that names a stream which does not exist is not found', async () => {
  const actionId = `act_nowhere_${'0'.repeat(24)}`
  const hasty = await gate.connect('agent', 'bot')
  await expect(hasty.getAction(actionId)).rejects.toMatchObject({ code: 'not_found' })
  await expect(hasty.executeCapability(`cap.${actionId}.1.x`, {}, () => {})).rejects.toMatchObject({
    code: 'capability_invalid',
  })
})

test('with two brokers, a slow delivery is made by one of them', async () => {
  await gate.startService('approval-broker')
  const ids = []
  for (let count = 0; count < 6; count++) ids.push(await park(bot, refund(200, { resource: 'slow' })))
  for (const actionId of ids) await eventually(async () => (await typesOf(bot, actionId)).includes('delivery.sent'))
  expect(ids.map((actionId) => notes(gate, actionId).length)).toEqual(ids.map(() => 1))
})

test('each service stops in good order when it is asked to', async () => {
  const children = Object.values(gate.services)
  await Promise.all(children.map((child) => gate.signal(child, 'SIGTERM')))
  expect(children.map((child) => child.exitCode)).toEqual(children.map(() => 0))
})
