import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { blocks } from '../docs/pages.js'
import { CLI, configSource, TestGate } from '../support/gate.js'

const { hooks } = JSON.parse(blocks.find(({ page }) => page === 'docs/claude-code.md').code)
let gate, dana, auditor, env

beforeAll(async () => {
  const policy = "{ rules: [allow('Read'), ask('Bash')] }"
  gate = await TestGate.start(
    configSource(`{ agents: { claude: {}, watched: { observe: true } }, approvers: { dana: {} }, policy: ${policy} }`),
  )
  dana = await gate.connect('approver', 'dana')
  auditor = await gate.connect('auditor', 'ada')
  const bin = join(gate.folder, 'bin')
  mkdirSync(bin)
  symlinkSync(CLI, join(bin, 'holdpoint'))
  const PATH = `${bin}:${dirname(process.execPath)}`
  env = { PATH, XDG_CACHE_HOME: gate.folder, HOLDPOINT_URL: gate.url, HOLDPOINT_TOKEN: gate.token('agent', 'claude') }
})
afterAll(() => gate.dispose())

const eventOf = (tool_name, tool_input) => ({
  session_id: 's',
  cwd: '/project',
  hook_event_name: 'PreToolUse',
  tool_use_id: crypto.randomUUID(),
  tool_name,
  tool_input,
})

/** Runs the page's command for an event, with time enough for a busy machine. */
async function fire(event) {
  const command = hooks[event.hook_event_name][0].hooks[0].command.replace(' hook ', ' hook --timeout 60000 ')
  const child = spawn('/bin/sh', ['-c', command], { env, cwd: gate.folder })
  child.stdin.end(JSON.stringify(event))
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, 'exit')])
  return { code, ...(stdout && JSON.parse(stdout).hookSpecificOutput) }
}

/** A fake of Claude Code, which runs the tool unless it hears "deny" or exit code 2, and then fires `after`. */
async function useTool(name, input, after?) {
  const event = eventOf(name, input)
  const said = await fire(event)
  const ranOn = said.code === 2 || said.permissionDecision === 'deny' ? undefined : (said.updatedInput ?? input)
  if (ranOn && after) expect(await fire({ ...event, hook_event_name: after, tool_input: ranOn })).toEqual({ code: 0 })
  const told = said.additionalContext ?? said.permissionDecisionReason
  return { ranOn, told, actionId: /act_[\w-]+/.exec(told)?.[0] }
}

test('an allowed call can be repeated, and only an outcome that was seen is recorded', async () => {
  for (const after of ['PostToolUse', undefined, 'PostToolUseFailure'])
    expect((await useTool('Read', { file_path: 'a' }, after)).ranOn).toEqual({ file_path: 'a' })
  const { items } = await auditor.listActions({ tool: 'Read', resource: '/project' })
  expect(items.map(({ status }) => status)).toEqual(['failed', 'executing', 'succeeded'])
})

test('cases 1 and 14: an edited call runs once, and a denied one is told why', async () => {
  const deploy = (to) => useTool('Bash', { command: `deploy ${to}` }, 'PostToolUse')
  const [a, b] = await Promise.all([deploy('a'), deploy('b')])
  expect(a).toMatchObject({ ranOn: undefined, told: expect.stringContaining('same call again') })
  await dana.resolveActionApproval(b.actionId, { decision: 'denied', reason: 'use staging' })
  await dana.resolveActionApproval(a.actionId, { decision: 'approved', input: { command: 'deploy c' } })
  expect(await deploy('b')).toMatchObject({ ranOn: undefined, told: expect.stringContaining('use staging') })
  expect(await deploy('a')).toMatchObject({
    ranOn: { command: 'deploy c' },
    told: expect.stringContaining('dana changed'),
  })
  expect(await deploy('a')).toMatchObject({ ranOn: undefined, told: expect.stringContaining('already run') })
  expect((await auditor.listActions({ tool: 'Bash' })).items.length).toBe(2)
})

const READ = JSON.stringify(eventOf('Read', {}))
const PATIENT = ['--user', 'sam', '--timeout', '60000']

test("observe mode leaves the decision to Claude Code's own permissions", async () => {
  const options = { env: { ...env, HOLDPOINT_TOKEN: gate.token('agent', 'watched') }, input: READ }
  expect(await gate.cli(['hook', ...PATIENT], options)).toEqual({ code: 0, stdout: '', stderr: '' })
})

async function expectBlocked(args, input, more, why) {
  const { code, stdout, stderr } = await gate.cli(['hook', ...args], { env: { ...env, ...more }, input })
  expect([code, JSON.parse(stdout).hookSpecificOutput.permissionDecision]).toEqual([2, 'deny'])
  expect(stderr).toContain(why)
}

test.each([
  ['is not JSON', PATIENT, '{', {}],
  ['no valid tool_input', PATIENT, JSON.stringify(eventOf('Read', [])), {}],
  ["'--user <name>' not specified", [], READ, {}],
  ["'--data <dir>' argument missing", [...PATIENT, '--data'], READ, {}],
  ['Set HOLDPOINT_TOKEN', PATIENT, READ, { HOLDPOINT_TOKEN: '' }],
  ['ENOTDIR', PATIENT, READ, { XDG_CACHE_HOME: CLI }],
])('it exits with 2 on: %s', (why, args, input, more) => expectBlocked(args, input, more, why))

test('case 21: it denies by its own deadline when the gate hangs, and at once when it is down', async () => {
  const silent = createServer((socket) => socket.resume().on('error', () => undefined)).listen(0, '127.0.0.1')
  await once(silent, 'listening')
  const HOLDPOINT_URL = `http://127.0.0.1:${silent.address().port}`
  await expectBlocked(['--user', 'sam'], READ, { HOLDPOINT_URL }, 'no answer within 1500 ms').finally(() =>
    silent.close(),
  )
  await gate.kill()
  await expectBlocked(PATIENT, READ, {}, 'Cannot reach the gate')
})
