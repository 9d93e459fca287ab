import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { copyStream } from '#topology'
import { APPROVED, logOf, park, PATIENT, times } from '../promises/helpers.js'
import { configSource, eventually } from '../support/gate.js'
import { SeparateGate } from '../support/separate.js'

const LEDGER = 'action-ledger'
const MINUTE_MS = 60_000

function config(streamOfDeployer) {
  return configSource(`{
    agents: { bot: {}, deployer: { stream: '${streamOfDeployer}' }, archivist: { stream: 'archive' } },
    approvers: { dana: {} },
    tools: { quick: { executionTtlMs: 300 } },
    policy: { rules: [allow('quick'), allow('slow'), ask('*')] },
    capabilityTtlMs: 1000,
  }`)
}

let gate, bot, dana
beforeAll(async () => {
  gate = await SeparateGate.start(config('releases'))
  bot = await gate.connect('agent', 'bot', PATIENT)
  dana = await gate.connect('approver', 'dana', PATIENT)
})
afterAll(() => gate?.dispose())

const call = (tool, more = {}) => ({ tool, input: { n: 1 }, user: 'sam', ...more })

/** Replaces the ledger with one whose clock is ahead, as is the time that it hears from nats-server. */
async function skipAhead(ms) {
  const clock = `const Real = Date; globalThis.Date = class extends Real {
    constructor(...given) { given.length ? super(...given) : super(Real.now() + ${ms}) }
    static now() { return Real.now() + ${ms} }
  }
  const { JetStream } = await import('${new URL('../../dist/libs/nats/index.js', import.meta.url)}')
  const { clockOf } = JetStream.prototype
  JetStream.prototype.clockOf = async function (stream) { return (await clockOf.call(this, stream)) + ${ms} }`
  await gate.signal(gate.services[LEDGER], 'SIGTERM')
  await gate.startService(LEDGER, { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(clock)}` })
}

/** The action's receipt of this type. Any command would apply a deadline itself, so this only reads the log. */
function logged(actionId, type) {
  return eventually(async () =>
    (await logOf(gate)).find((receipt) => receipt.actionId === actionId && receipt.type === type),
  )
}

async function startAndVanish(tool) {
  const { actionId } = await bot.prepareAction(call(tool))
  await bot.session.call('execute', { actionId, input: { n: 1 }, attemptId: crypto.randomUUID() })
  return actionId
}

test('each stream is a chain of its own, and an agent stays on the stream of its first action', async () => {
  const deployer = await gate.connect('agent', 'deployer', PATIENT)
  const release = call('deploy', { idempotencyKey: 'v1' })
  const [first, second] = [await park(bot, call('pay')), await park(deployer, release)]
  expect([first, second]).toEqual([expect.stringMatching(/^act_main_/), expect.stringMatching(/^act_releases_/)])
  expect((await bot.verifyDurableReceipts()).streams).toMatchObject([
    { stream: 'main', receipts: 3 },
    { stream: 'releases', receipts: 3 },
  ])
  expect((await dana.listActions()).items.map(({ actionId }) => actionId)).toEqual([second, first])

  gate.configure(config('main'))
  await gate.signal(gate.services[LEDGER], 'SIGTERM')
  // After these two, a nats-server with the fault passes over the log that the configuration no longer names.
  for (const signal of ['SIGKILL', 'SIGTERM']) {
    await gate.signal(gate.nats, signal)
    await gate.startNats()
  }
  await Promise.all([gate.restartService('policy'), gate.startService(LEDGER)])
  expect(await park(deployer, release)).toBe(second)
  expect(await park(deployer, call('deploy'))).toMatch(/^act_releases_/)
  await eventually(() => gate.output.includes('deployer stays on the stream releases'))
})

test('action, capability and execution deadlines fire with no command sent, and not before their time', async () => {
  const pending = await bot.prepareAction(call('pay', { expiresInMs: 500 }))
  const ready = await bot.prepareAction(call('slow'))
  const running = await startAndVanish('quick')
  const { deadline } = (await logged(running, 'execution.started')).data
  for (const [actionId, type, due] of [
    [pending.actionId, 'action.expired', pending.expiresAt],
    [ready.actionId, 'capability.expired', ready.capabilityExpiresAt],
    [running, 'execution.unknown', deadline],
  ])
    expect(Date.parse((await logged(actionId, type)).at)).toBeGreaterThanOrEqual(Date.parse(due))

  await expect(bot.executeCapability(ready.capability, { n: 1 }, () => {})).rejects.toThrow('has expired')
  expect((await bot.resumeAction(ready.actionId)).status).toBe('ready')
})

test('a review copy is unreadable once its action ends, and is swept, while those of open actions stay', async () => {
  const archivist = await gate.connect('agent', 'archivist', PATIENT)
  const jetStream = await gate.jetStream()
  const stored = async () => {
    const batches = await Promise.all(times(6, (index) => jetStream.read(copyStream('archive').name, index + 1)))
    return batches.filter(Boolean).map(({ seq }) => seq)
  }
  // One at a time, so that each copy is a batch of its own.
  const ids = []
  for (let n = 1; n <= 5; n++) ids.push(await park(archivist, call('pay', { input: { n } })))
  for (const actionId of [ids[0], ids[2]]) await dana.resolveActionApproval(actionId, APPROVED)
  const shared = await Promise.all([6, 7].map((n) => park(archivist, call('pay', { input: { n } }))))
  await archivist.continueAction(ids[0], () => {})
  await dana.resolveActionApproval(ids[3], { decision: 'denied' })
  for (const actionId of [ids[4], shared[0]]) await archivist.cancelAction(actionId)
  const readable = async () =>
    (await Promise.all([...ids, ...shared].map((id) => dana.getAction(id)))).map(({ input }) => input?.n)
  const open = [undefined, 2, 3, undefined, undefined, undefined, 7]
  expect(await readable()).toEqual(open)
  expect(await stored()).toEqual([1, 2, 3, 4, 5, 6])

  await skipAhead(6 * MINUTE_MS)
  await eventually(async () => (expect(await stored()).toEqual([2, 3, 6]), true))
  expect(await readable()).toEqual(open)
  expect(await archivist.continueAction(ids[2], ({ input }) => input.n)).toBe(3)
})

test('deadlines that passed while no ledger ran all fire at the next start, each once', async () => {
  const parked = await Promise.all(times(1100, () => park(bot, call('pay'))))
  const running = await startAndVanish('slow')
  await skipAhead(25 * 60 * MINUTE_MS)
  await logged(running, 'execution.unknown')
  await eventually(async () => (await gate.sql('SELECT FROM holdpoint_actions WHERE due_at IS NOT NULL')).length === 0)
  const expired = (await logOf(gate)).filter(
    ({ type, actionId }) => type === 'action.expired' && parked.includes(actionId),
  )
  expect(expired.map(({ actionId }) => actionId).toSorted()).toEqual(parked.toSorted())
})
