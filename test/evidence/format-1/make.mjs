// Made the files beside it, which stand for what a user of release 0.1.0 has stored. They must never be made again by a
// later release. In a built checkout of 0.1.0, with pg_dump and an empty database:
//   DATABASE_URL=postgresql://… node test/evidence/format-1/make.mjs
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { connect as connectNats } from 'nats'
import { create } from 'tar'
import { connect } from '#holdpoint'
import { withJetStream } from './bare-server.mjs'

const here = (name) => join(import.meta.dirname, name)
assert.equal(JSON.parse(readFileSync(here('../../../package.json'))).version, '0.1.0')
const CLI = here('../../../dist/services/cli/main.js')
const cwd = mkdtempSync(join(tmpdir(), 'holdpoint-format-1-'))
const data = join(cwd, '.holdpoint')
const cli = (...args) => execFileSync(process.execPath, [CLI, ...args], { cwd, encoding: 'utf8' })

copyFileSync(here('holdpoint.config.ts'), join(cwd, 'holdpoint.config.ts'))
const up = spawn(process.execPath, [CLI, 'up', '--json', '--port', '0'], {
  cwd,
  stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
})
const { natsUrl: url } = JSON.parse((await once(createInterface(up.stdout), 'line'))[0])
const holders = { bot: 'agent', deployer: 'agent', dana: 'approver', omar: 'approver', ops: 'operator' }
const tokens = Object.fromEntries(
  Object.entries(holders).map(([name, role]) => [name, cli('token', role, name).trim()]),
)
const clients = await Promise.all(Object.values(tokens).map((token) => connect({ url, token, timeoutMs: 60_000 })))
const [bot, deployer, dana, , ops] = clients

const ids = {}
const APPROVED = { decision: 'approved' }
const refund = (orderId, amount) => ({ tool: 'refund.issue', input: { orderId, amount }, user: 'sam' })
async function plan(name, request, agent = bot) {
  const prepared = await agent.prepareAction(request)
  ids[name] = prepared.actionId
  return prepared
}

await plan('succeeded', { ...refund('A-1', 200), idempotencyKey: 'refund-A-1' })
await dana.resolveActionApproval(ids.succeeded, { ...APPROVED, reason: 'The parcel was lost' })
await bot.continueAction(ids.succeeded, ({ setReference }) => setReference('payment-42'))
await plan('deniedByRule', refund('A-2', 900))
await plan('deniedByPerson', refund('A-3', 300))
await dana.resolveActionApproval(ids.deniedByPerson, { decision: 'denied', reason: 'Refunded already' })
await plan('cancelled', refund('A-4', 300))
await bot.cancelAction(ids.cancelled, { reason: 'Found it' })
await plan('pending', { ...refund('A-5 é', 250), tenant: 'acme', context: { thread: 7 } })
await plan('edited', refund('A-6', 400))
await dana.resolveActionApproval(ids.edited, { ...APPROVED, input: { orderId: 'A-6', amount: 350 } })
const { capability } = await plan('issued', refund('A-7', 20))

mkdirSync(join(cwd, 'case'))
writeFileSync(join(cwd, 'case/letter.txt'), 'We are sorry.')
await plan('checkpointed', { ...refund('A-8', 100), checkpoint: { state: { step: 3 }, workspace: join(cwd, 'case') } })
await dana.resolveActionApproval(ids.checkpointed, APPROVED)

await plan('budgeted', { tool: 'email.send', input: { to: 'a' }, user: 'sam' })
await bot.continueAction(ids.budgeted, () => {}, { input: { to: 'a' } })
await plan('standing', { tool: 'cache.flush', input: {}, user: 'sam' })
await dana.resolveActionApproval(ids.standing, { ...APPROVED, standing: { forMs: 3650 * 86_400_000, maxUses: 2 } })
await plan('hosted', { tool: 'report.build', input: { month: 12 }, user: 'sam' })
await bot.waitForResult(ids.hosted)
await plan('halfApproved', { tool: 'release.deploy', input: { version: '1.2.3' }, user: 'sam' }, deployer)
await dana.resolveActionApproval(ids.halfApproved, APPROVED)
for (const user of ['sam', 'kim']) await ops.putGrant({ connection: 'crm', user, refreshToken: `test only ${user}` })

const EVENTS = 'holdpoint.agent.bot.events.action.planned'
const nats = await connectNats({ servers: url, user: 'bot', pass: tokens.bot, inboxPrefix: '_INBOX_bot' })
const refusals = nats.subscribe('holdpoint.agent.bot.answers.events', { max: 1 })
await nats.jetstream().publish(EVENTS, 'not an event')
for await (const refusal of refusals) assert(refusal.json().error)
await nats.close()

const { items: actions } = await ops.listActions()
const [publicKey, anchor, log] = ['key', 'anchor', 'export'].map((command) => cli('receipts', command))
await Promise.all(clients.map((client) => client.close()))
up.kill('SIGTERM')
await once(up, 'exit')

// JetStream would drop these by age, so they are kept outside it, with their streams' settings.
const ageing = []
await withJetStream(data, async ({ streams }, jetStream) => {
  for (const name of ['HP_RESULTS_main', 'HP_DEAD_LETTERS']) {
    const { config, state } = await streams.info(name)
    assert.equal(state.last_seq, 1)
    ageing.push({ config, message: (await streams.getMessage(name, { seq: 1 })).string() })
    await streams.delete(name)
  }
  const event = { specversion: '1.0', type: 'action.planned', source: 'bot', id: 'waiting', data: refund('A-9', 60) }
  await jetStream.publish(EVENTS, JSON.stringify({ ...event, data: { ...event.data, resource: 'waiting' } }))
})

const dump = execFileSync('pg_dump', ['--no-owner', '--column-inserts', process.env.DATABASE_URL], { encoding: 'utf8' })
const known = { tokens, capability, ids, actions, publicKey, anchor: JSON.parse(anchor), ageing }
writeFileSync(here('read-model.sql'), dump.replace(/^(--|\\).*\n/gm, '').replace(/\n{3,}/g, '\n\n'))
writeFileSync(here('known.json'), `${JSON.stringify(known, null, 2)}\n`)
writeFileSync(here('receipts.jsonl'), log)
const entries = ['format.json', 'keys', 'jetstream']
await create({ file: here('data-with-test-only-keys.tar.gz'), cwd: data, gzip: true, portable: true }, entries)
rmSync(cwd, { recursive: true })
