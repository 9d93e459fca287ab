import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { KeyFolder } from '#keys'
import { Bus, JetStream } from '#nats'
import { RUN_TOOL, submissionOf } from '#protocol'
import { checkpointStream, checkpointSubject } from '#topology'
import { press, send, shows, signedIn, textOf } from '../inbox/helpers.js'
import { launchBrowser } from '../support/browser.js'
import { eventually } from '../support/gate.js'
import { approval, isAlive, runsConfig, Yard } from './helpers.js'

let yard, runner
beforeAll(async () => {
  yard = await (await Yard.start(runsConfig())).open()
  runner = await yard.runner()
})
afterAll(() => yard?.dispose())

const statuses = ({ steps }) => steps.map(({ status }) => status)
const pidsIn = (name, count) => eventually(() => yard.mark(name).length === count && yard.mark(name))
const gone = (pids) => eventually(() => !pids.some(isAlive))
/** A shell, a child in the background and one in a session of its own, which all wait. */
const lingering = (name) => `echo $$ >> $MARKS/${name}; sleep 300 & echo $! >> $MARKS/${name}
  setsid sleep 300 & echo $! >> $MARKS/${name}; wait`

test('case 23: the reviewed bytes run, whatever the files say by then', async () => {
  const value = `$(touch "$MARKS/injected"); '"\`id\` \${HOME}`
  const workspace = yard.workspace({
    'deploy.sh': '#!/bin/sh\nprintf "%s|%s|%s|%s\\n" "$(cat built)" "$VERSION" "$NOTE" "$ONLY" > /dev/stderr\n',
    '.holdpoint/keys/data.key': 'secret',
    'big.log': 'left out',
    'pipeline.yaml': `name: release
variables: { NOTE: unset, MINOR: 1.10 }
exclude: ['*.log']
steps:
  - { name: version, needs: build, run: 'echo "VERSION=v$MINOR" >> "$HOLDPOINT_ENV"' }
  - { name: build, run: 'ls -A; echo artefact > built' }
  - { name: sign-off, approval: { tool: deploy, input: { version: '\${VERSION}', note: '\${NOTE}' } } }
  - { name: deploy, run: ./deploy.sh, env: { ONLY: here } }`,
  })
  const file = join(workspace, 'pipeline.yaml')
  const following = yard.cli(['run', file, '--agent', 'ci', '--user', 'sam', '--var', `NOTE=${value}`, '--follow'])
  const { runId } = await eventually(async () => (await yard.session.call('listRuns', {})).items[0])
  const waiting = await yard.until(runId, 'waiting')
  expect(statuses(waiting)).toEqual(['succeeded', 'succeeded', 'waiting', 'pending'])
  expect((await yard.dana.getAction(waiting.actionId)).input).toEqual({ version: 'v1.10', note: value })

  writeFileSync(join(workspace, 'deploy.sh'), '#!/bin/sh\necho swapped\n')
  writeFileSync(file, 'name: swapped\nsteps: [{ name: deploy, run: echo swapped }]')
  const edit = yard.dana.resolveActionApproval(waiting.actionId, { decision: 'approved', input: { version: 'v2' } })
  await expect(edit).rejects.toMatchObject({ code: 'forbidden' })
  await yard.decide(runId)
  expect(await following).toMatchObject({
    code: 0,
    stdout: `${runId}\ndeploy.sh\npipeline.yaml\nartefact|v1.10|${value}|here\n`,
  })
  expect(readdirSync(yard.marks)).toEqual([])

  const shown = JSON.parse((await yard.cli(['runs', 'show', runId, '--json'])).stdout)
  expect(shown).toMatchObject({ runId, status: 'succeeded' })
  expect(shown.steps[2].votes).toMatchObject([{ approver: 'dana', decision: 'approved' }])
  const { items } = await yard.agent.receipts({ actionId: shown.actionIds[0] })
  expect(items.slice(-7).map(({ type }) => type)).toEqual([
    ...['step.started', 'step.ended', 'step.started', 'step.ended', 'step.started'],
    ...['run.paused', 'execution.succeeded'],
  ])
  expect(JSON.stringify(items)).not.toContain('deploy.sh')
})

test('case 23: if the stored checkpoint is swapped, nothing runs and the run ends', async () => {
  const park = async (word) => {
    const workspace = yard.workspace({ 'deploy.sh': `#!/bin/sh\necho ${word}\n` })
    const runId = await yard.submit([approval(), { name: 'deploy', run: './deploy.sh' }], { workspace })
    const { items } = await yard.agent.receipts({ actionId: (await yard.until(runId, 'waiting')).actionId })
    return { runId, subject: checkpointSubject('main', items[0].data.checkpoint.key, 0) }
  }
  const [reviewed, other] = [await park('reviewed'), await park('swapped!')]
  const user = 'capability-executor'
  const password = new KeyFolder(join(yard.data, 'keys')).read(`nats-${user}.key`)
  const bus = await Bus.connect({ url: yard.natsUrl, user, password, inboxPrefix: `_INBOX_${user}`, timeoutMs: 30_000 })
  yard.clients.push(bus)
  const store = await JetStream.on(bus)
  await store.client.publish(reviewed.subject, (await store.lastOn(checkpointStream('main').name, other.subject)).bytes)

  await yard.decide(reviewed.runId)
  const run = await yard.until(reviewed.runId, 'failed')
  expect(run).toMatchObject({ reason: expect.stringMatching(/checkpoint/i), steps: [{}, { status: 'skipped' }] })
  await yard.session.call('cancelRun', { runId: other.runId })
})

test("steps get none of the runner's secrets", async () => {
  const runId = await yard.submit([{ name: 'env', run: 'env; cat /proc/$PPID/environ' }])
  await yard.until(runId, 'succeeded')
  const logs = await yard.logs(runId)
  expect(logs).toContain(`HOLDPOINT_RUN_ID=${runId}`)
  expect(logs).not.toMatch(/hunter2|HOLDPOINT_TOKEN|HOLDPOINT_URL/)
})

test('a run passes several approvals, one of which policy allows at once', async () => {
  const say = (name) => ({ name, run: `echo ${name} >> trail; cat trail` })
  const steps = [approval('first'), say('a'), approval('free', { tool: 'free' }), say('b'), approval('last')]
  const runId = await yard.submit(steps)
  await yard.decide(runId)
  await yard.decide(runId)
  expect((await yard.until(runId, 'succeeded')).actionIds).toHaveLength(4)
  expect(await yard.logs(runId)).toBe('a\na\nb\n')
})

test.each(
  [
    [
      'a denial',
      approval(),
      { code: 'approval_denied', by: 'dana', reason: 'No' },
      (id) => yard.decide(id, 'denied', 'No'),
    ],
    ['policy', approval('sign-off', { tool: 'other' }), { code: 'policy_denied' }],
    ['expiry', approval('sign-off', { expiresIn: '1ms' }), { code: 'expired' }],
    [
      'cancellation',
      approval(),
      { code: 'cancelled', by: 'ci' },
      (runId) => yard.until(runId, 'waiting').then(() => yard.session.call('cancelRun', { runId })),
    ],
    ['a failing command', { name: 'x', run: '(exit 3); echo on' }, { code: 'step_failed', reason: 'It exited with 3' }],
    ['an invalid input', approval('x', { tool: 'strict' }), { reason: expect.stringContaining('input.n') }],
    ['an unset variable', approval('x', { input: '${NONE}' }), { reason: 'The variable NONE is not set' }],
    ['a hosted tool', approval('x', { tool: 'hosted' }), { reason: expect.stringContaining('it is hosted') }],
    ['a bad variable', { name: 'x', run: 'echo oops > $HOLDPOINT_ENV' }, { reason: expect.stringContaining('Line 1') }],
  ].map(([why, step, ending, act]) => ({ why, step, ending, act })),
)('$why ends the run', async ({ step, ending, act }) => {
  const runId = await yard.submit([step, { name: 'after', run: 'echo after' }])
  await act?.(runId)
  const run = await yard.until(runId, 'failed')
  expect(run).toMatchObject({ ...ending, step: step.name })
  expect(statuses(run)).toEqual(['failed', 'skipped'])
  expect(await yard.logs(runId)).toBe('')
})

test('a workspace that cannot be saved fails the run before anyone is asked', async () => {
  const run = await yard.until(await yard.submit([{ name: 'a', run: 'mkfifo pipe' }, approval()]), 'failed')
  expect(run).toMatchObject({ step: 'sign-off', reason: expect.stringContaining('pipe') })
  expect(run.actionIds).toHaveLength(1)
})

test('a rule can deny a submission, and the gate checks the pipeline itself', async () => {
  expect(await yard.run(await yard.submit([approval()], { name: 'forbidden' }))).toMatchObject({
    code: 'policy_denied',
  })
  await expect(yard.submit([approval(), approval()])).rejects.toMatchObject({ code: 'invalid_input' })
})

test("no process outlives its step's timeout, its end, or the death of the segment's process", async () => {
  const timed = await yard.submit([{ name: 'slow', run: lingering('timed'), timeout: '2s' }])
  const ended = await yard.submit([{ name: 'quick', run: 'sleep 300 & echo $! > $MARKS/ended' }])
  const orphaned = await yard.submit([{ name: 'x', run: `echo $PPID > $MARKS/segment; ${lingering('orphaned')}` }])
  await yard.until(ended, 'succeeded')
  const orphans = await pidsIn('orphaned', 3)
  process.kill(Number(yard.mark('segment')[0]), 'SIGKILL')
  expect((await yard.until(orphaned, 'failed')).reason).toContain('SIGKILL')
  expect((await yard.until(timed, 'failed')).reason).toBe('It ran past its timeout')
  await gone([...yard.mark('timed'), ...(await pidsIn('ended', 1)), ...orphans])
})

test('only the executing attempt adds to a run, only its own people see it, and cancelling stops its step', async () => {
  const runId = await yard.submit([{ name: 'slow', run: lingering('cancelled') }, approval()])
  const pids = await pidsIn('cancelled', 3)
  const attempt = { actionId: submissionOf(runId), attemptId: 'another' }
  const conflict = { code: 'outcome_conflict' }
  await expect(
    yard.session.call('progress', { ...attempt, ended: { step: 0, status: 'succeeded' } }),
  ).rejects.toMatchObject(conflict)
  const run = { runId, after: attempt.actionId, attemptId: 'another', step: 1 }
  await expect(yard.agent.prepareAction({ tool: 'deploy', input: {}, user: 'sam', run })).rejects.toMatchObject(
    conflict,
  )
  const statusFor = async (role, name, path = '', method = 'GET') =>
    (await yard.http(method, `/v1/runs/${runId}${path}`, { token: yard.token(role, name) })).status
  expect(await statusFor('agent', 'other')).toBe(404)
  expect(await statusFor('agent', 'other', '/output')).toBe(404)
  expect(await statusFor('agent', 'other', '/cancel', 'POST')).toBe(404)
  expect(await statusFor('auditor', 'eve')).toBe(200)
  expect(await statusFor('auditor', 'eve', '/output')).toBe(403)

  expect((await yard.cli(['runs', 'cancel', runId, '--reason', 'Enough'])).code).toBe(0)
  expect(await yard.until(runId, 'failed')).toMatchObject({ code: 'cancelled', reason: 'Enough', step: 'slow' })
  await gone(pids)
})

test('a flood of output keeps its beginning and its end', async () => {
  const runId = await yard.submit([{ name: 'loud', run: 'echo first; yes 😀 | head -n 1000000; echo last' }])
  await yard.until(runId, 'succeeded')
  const logs = await yard.logs(runId)
  expect(logs.length).toBeLessThan(1.3 * 2 ** 20)
  expect([logs.slice(0, 6), logs.slice(-5)]).toEqual(['first\n', 'last\n'])
  expect(logs).toMatch(/\[\d+ characters are left out\]/)
})

test('the approver sees the steps so far, their output and the steps to come', async () => {
  const markup = '<img src=x onerror=alert(1)>'
  const runId = await yard.submit([
    { name: 'build', run: 'printf "\\033[32m42 tests passed\\033[0m\\n"; echo "$MARKUP"', env: { MARKUP: markup } },
    approval(),
    { name: 'deploy', run: 'echo "Deployed $((6 * 7))"' },
  ])
  const { actionId } = await yard.until(runId, 'waiting')
  const browser = await launchBrowser()
  try {
    const page = await signedIn(browser, yard, 'dana')
    await page.goto(`${yard.url}/inbox/actions/${actionId}`)
    await page.getByRole('link', { name: /steps so far/ }).click()
    await page.waitForURL(`**/runs/${runId}`)
    expect(await textOf(page, '#step-0 .output')).toContain(`42 tests passed ${markup}`)
    expect(await textOf(page, '#step-2')).toContain('deploy To come echo "Deployed $((6 * 7))"')
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true })
    await page.getByRole('link', { name: 'Review and decide' }).click()
    await page.waitForURL(`**/actions/${actionId}`)
    await press(page, 'Approve')
    await page.goto(`${yard.url}/inbox/runs/${runId}`)
    await shows(page, 'Deployed 42')
    expect(page.faults).toEqual([])
    const stranger = await signedIn(browser, yard, 'lee')
    expect((await stranger.goto(page.url())).status()).toBe(404)
    expect((await send(page.url())).location).toContain('sign-in')
  } finally {
    await browser.close()
  }
})

test('SIGTERM drains; then a segment is for runners alone, and a runner takes nothing else', async () => {
  const wait = 'echo > $MARKS/draining; until [ -e $MARKS/go ]; do sleep 0.1; done'
  const runId = await yard.submit([{ name: 'slow', run: wait }, approval(), { name: 'end', run: 'true' }])
  await pidsIn('draining', 1)
  const draining = yard.signal(runner, 'SIGTERM')
  await eventually(() => yard.output.includes('Draining'))
  writeFileSync(join(yard.marks, 'go'), '')
  await draining
  expect(runner.exitCode).toBe(0)
  expect(readdirSync(yard.work)).toEqual([])

  const { actionId } = await yard.decide(runId)
  const plain = await yard.agent.prepareAction({ tool: 'deploy', input: {}, user: 'sam' })
  await yard.dana.resolveActionApproval(plain.actionId, { decision: 'approved' })
  expect((await yard.session.call('work', { tools: [RUN_TOOL], max: 9 })).actionIds).not.toContain(plain.actionId)
  expect((await yard.session.call('work', { tools: ['deploy'], max: 9 })).actionIds).toEqual([plain.actionId])
  await expect(yard.agent.continueAction(actionId, () => 1)).rejects.toMatchObject({ code: 'forbidden' })
  expect(await yard.agent.resumeAction(actionId)).not.toHaveProperty('capability')
  expect((await yard.run(runId)).status).toBe('queued')
})
