// Start-up, and each command of the CLI from its start to its exit.
import { execFile } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { RUN_TOOL, runIdOf } from '#protocol'
import { support } from '../gate.mjs'
import { medianMs } from '../measure.mjs'
import { ms, report, ratio } from './report.mjs'
import { pipeline, startRunner } from './runs.mjs'
import { request, WideGate } from './wide-gate.mjs'

/** A pending action makes `pause` exit with a code of its own. */
async function node(args, { input = '', exitCode = 0, ...options } = {}) {
  const running = promisify(execFile)(process.execPath, args, options)
  running.child.stdin.on('error', () => undefined).end(input)
  await running.catch((error) => (error.code === exitCode ? undefined : Promise.reject(error)))
}

const bareNodeMs = () => medianMs((start) => (start(), node(['-e', '0'])), 9)

export function startUp() {
  return WideGate.use({}, async (gate) => {
    const rows = [['A new data folder', ms(gate.startedInMs), ms(gate.cpuMs())]]
    await gate.down()
    rows.push(['After a stop', ms(await gate.up()), ms(gate.cpuMs())])
    report('Start-up', [['', 'Until `up` is ready', 'CPU'], ...rows])
  })
}

/** By command: what follows its name, or a function that prepares for it and gives that, and then how it is run. */
async function commandsFor(gate) {
  const agent = await gate.connect('agent', 'bench')
  const lee = await gate.connect('approver', 'lee')
  const pending = async () => (await agent.prepareAction(request('contract.sign'))).actionId
  const approved = async (more) =>
    (await lee.resolveActionApproval(await pending(), { decision: 'approved', ...more })).actionId
  const run = async () => [
    runIdOf((await agent.prepareAction({ tool: RUN_TOOL, input: pipeline, user: 'sam' })).actionId),
  ]
  // Its tool never returns.
  const unknown = async () => {
    const { actionId } = await new Promise((resolve, reject) => {
      agent.run(request('refund.lost'), (execution) => new Promise(() => resolve(execution))).catch(reject)
    })
    while ((await agent.getAction(actionId)).status !== 'unknown') await sleep(10)
    return actionId
  }
  await (await gate.connect('agent', 'watched')).run(request('refund.small'), () => 'ok')
  const workspace = join(gate.data, 'workspace')
  mkdirSync(workspace)
  writeFileSync(join(workspace, 'pipeline.yaml'), JSON.stringify(pipeline))
  const asAgent = { env: { ...process.env, HOLDPOINT_TOKEN: gate.token('agent', 'bench'), XDG_CACHE_HOME: gate.data } }
  const { input } = request('refund.small')
  const toolUse = { hook_event_name: 'PreToolUse', session_id: 's', cwd: workspace, tool_name: 'refund.small' }
  const hooked = {
    ...asAgent,
    get input() {
      return JSON.stringify({ ...toolUse, tool_use_id: randomUUID(), tool_input: request('refund.small').input })
    },
  }
  const grant = async () => {
    await (await gate.connect('operator', 'bench')).putGrant({ connection: 'crm', user: 'sam', refreshToken: 'secret' })
    return ['crm', 'sam']
  }
  return {
    '--version': [],
    init: [() => ['--config', join(gate.data, `${randomUUID()}.ts`)]],
    'keys init': [],
    'nats config': [],
    token: [['agent', 'bench']],
    'token list': [],
    'token revoke': [() => [gate.token('agent', 'bench')]],
    'inbox-link': [['dana']],
    show: [async () => [await pending()]],
    pending: [],
    list: [],
    approve: [async () => [await pending(), '--as', 'lee']],
    deny: [async () => [await pending(), '--as', 'lee']],
    cancel: [async () => [await pending()]],
    settle: [async () => [await unknown(), 'failed']],
    'standing revoke': [async () => [await approved({ standing: { forMs: 60_000, maxUses: 1 } })]],
    'standing list': [],
    run: [[join(workspace, 'pipeline.yaml'), '--agent', 'bench', '--user', 'sam']],
    'runs list': [],
    'runs show': [run],
    'runs logs': [run],
    'runs cancel': [run],
    pause: [['contract.sign', '{}', '--user', 'sam', '--workspace', workspace], { ...asAgent, exitCode: 3 }],
    resume: [async () => [await approved(), '--', 'true'], asAgent],
    'grants put': [['crm', 'sam'], { input: 'secret' }],
    'grants remove': [grant],
    hook: [['--user', 'sam', '--timeout', '10000'], hooked],
    'dead-letters': [],
    doctor: [],
    'policy check': [],
    'policy test': [['refund.small', JSON.stringify(input)]],
    'policy suggest': [],
    'receipts tail': [],
    'receipts export': [],
    'receipts key': [],
    'receipts anchor': [],
    'receipts verify': [],
    backup: [() => [join(gate.data, `${randomUUID()}.backup`)]],
  }
}

export async function commands({ trials }) {
  const provider = await (await support('oidc')).TestOidc.start()
  await WideGate.use({ issuer: provider.issuer }, async (gate) => {
    const baseline = await bareNodeMs()
    const rows = [['`node -e 0`', ms(baseline), '']]
    const add = (name, took) => rows.push([`\`${name}\``, ms(took), ratio(took, baseline)])
    for (const [name, [rest = [], options]] of Object.entries(await commandsFor(gate))) {
      const trial = async (start) => {
        const args = [...gate.command, ...name.split(' '), ...(Array.isArray(rest) ? rest : await rest())]
        start()
        await node(args, options)
      }
      add(name, await medianMs(trial, trials))
    }
    const startedAt = performance.now()
    const stop = await startRunner(gate)
    add('runner', performance.now() - startedAt)
    await stop()
    report('Commands', [['', 'Time', 'Against bare Node'], ...rows])
  }).finally(() => provider.stop())
}
