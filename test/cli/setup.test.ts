import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals'
import { KeyFolder } from '#keys'
import { readClaims } from '#protocol'
import { configSource, refundConfig, TestGate } from '../support/gate.js'
import { failure, json, printed, save } from './helpers.js'

// No gate runs in these.
let project
beforeEach(() => void (project = new TestGate()))
afterEach(() => project.dispose())

describe('init', () => {
  test('writes a configuration that passes its own checks, and never replaces one', async () => {
    expect(await printed(project, ['init'])).toContain('holdpoint up')
    expect(await printed(project, ['policy', 'check'])).toBe('4 rules: 0 errors, 0 warnings.\n')
    expect(await printed(project, ['policy', 'test'])).toContain('4 passed, 0 failed')
    await failure(project, ['init'], 'usage')
    expect((await json(project, ['init', '--config', 'gate/prod.ts'])).file).toMatch(/gate\/prod\.ts$/)
  })

  test('does not hide a configuration that has another extension', async () => {
    save(project, 'holdpoint.config.mjs', refundConfig())
    expect(await failure(project, ['init'], 'usage')).toContain('holdpoint.config.mjs')
  })
})

describe('policy', () => {
  test('check and test exit 1 on a finding', async () => {
    const tests = `[{ tool: 'a.b', input: {}, expect: 'deny' }]`
    project.configure(configSource(`{ agents: {}, policy: { rules: [allow('a.*'), deny('a.b')], tests: ${tests} } }`))
    const checked = await project.cli(['policy', 'check', '--json'])
    expect([checked.code, JSON.parse(checked.stdout)]).toMatchObject([1, { ok: false, findings: [{ level: 'error' }] }])
    const tested = await project.cli(['policy', 'test'])
    expect(tested).toMatchObject({ code: 1, stdout: expect.stringContaining('expected deny, got allow by rule 1') })
  })

  test('test tries one call', async () => {
    project.configure(refundConfig())
    const call = ['policy', 'test', 'refund.issue']
    expect(await printed(project, [...call, '{"orderId":"A","amount":200}'])).toBe('ask by rule 3: Over $50\n')
    expect(await json(project, [...call, '{"amount":200}'])).toMatchObject({ effect: 'invalid' })
    await failure(project, [...call, '{amount:200}'], 'malformed_json')
  })
})

describe('a mistyped configuration', () => {
  test.each([
    [
      'wrong keys and values',
      refundConfig(`aprovers: {}, actionTtlMs: '1d'`),
      /invalid:\n {2}actionTtlMs.*\n {2}.*aprovers/,
    ],
    ['a syntax error', 'export default {\n  agents: {,\n}', /holdpoint\.config\.ts:2/],
    ['no default export', 'export const config = {}', /export default/],
  ])('with %s stops `up` before it writes anything', async (_name, source, place) => {
    project.configure(source)
    expect(await failure(project, ['up', '--port', '0'], 'config_invalid')).toMatch(place)
    expect(existsSync(project.data)).toBe(false)
  })

  test('that is missing says how to get one', async () => {
    expect(await failure(project, ['up', '--port', '0', '--json'], 'config_invalid')).toContain('holdpoint init')
  })
})

describe('keys and tokens', () => {
  test('a token may come before the first `up`, for someone who is configured', async () => {
    await failure(project, ['token', 'operator', 'ops'], 'key_missing')
    project.configure(refundConfig())
    const { token } = await json(project, ['token', 'agent', 'bot', '--tenant', 'acme'])
    expect(readClaims(token)).toMatchObject({ role: 'agent', name: 'bot', tenant: 'acme' })
    expect(await failure(project, ['token', 'agent', 'bott'], 'unauthenticated')).toContain('bott')
  })

  test('keys init makes them once, and nats config is written from them', async () => {
    expect(await printed(project, ['keys', 'init'])).toContain('Back them up')
    expect(await json(project, ['keys', 'init'])).toMatchObject({ created: false })
    const config = JSON.parse(await printed(project, ['nats', 'config', '--listen', '127.0.0.1:4333']))
    const key = new KeyFolder(join(project.data, 'keys')).read('jetstream.key')
    expect(config).toMatchObject({ listen: '127.0.0.1:4333', jetstream: { sync_interval: 'always', key } })
  })

  test('a missing, wrong or swapped key is refused by every command that would use it', async () => {
    project.configure(refundConfig())
    await printed(project, ['keys', 'init'])
    const keys = join(project.data, 'keys')
    const token = ['token', 'operator', 'ops']
    const up = ['up', '--port', '0']

    save(project, '.holdpoint/keys/tokens.key', 'ab'.repeat(32))
    expect(await failure(project, token, 'key_mismatch')).toContain('tokens.key')
    rmSync(join(keys, 'tokens.key'))
    expect(await failure(project, token, 'key_missing')).toContain('tokens.key')

    renameSync(keys, `${keys}-aside`)
    for (const command of [up, token, ['keys', 'init']]) await failure(project, command, 'key_missing')
    expect(existsSync(keys)).toBe(false)

    new KeyFolder(keys).create()
    for (const command of [up, token, ['receipts', 'key'], ['nats', 'config']])
      await failure(project, command, 'key_mismatch')
  })

  test("a data folder that holds someone's files leaves them as they are", async () => {
    const ignore = save(project, '.gitignore', 'node_modules\n')
    mkdirSync(join(project.folder, 'infra/postgres'), { recursive: true })
    await failure(project, ['keys', 'init', '--data', 'infra'], 'key_missing')
    await failure(project, ['keys', 'init', '--data', ''], 'usage')
    await failure(project, ['keys', 'init', '--data', '.gitignore'], 'usage')
    await printed(project, ['keys', 'init', '--data', '.'])
    expect(readFileSync(ignore, 'utf8')).toBe('node_modules\n')
  })
})

describe('usage', () => {
  test.each([
    [['aprove'], 'Did you mean approve'],
    [['show'], "argument 'id'"],
    [['token', 'admin', 'me'], 'agent, approver'],
    [['up', '--port', 'http', '--json'], 'whole number'],
  ])('%j says what is wrong', async (args, hint) => {
    expect(await failure(project, args, 'usage')).toContain(hint)
  })

  test('an old Node is named, before any work is done', async () => {
    save(project, 'old.cjs', `Object.defineProperty(process.versions, 'node', { value: '24.11.0' })`)
    project.nodeFlags = ['--require', './old.cjs']
    expect(await failure(project, ['init'], 'usage')).toContain('needs Node 26 or later, and this is Node 24.11.0')
  })

  test('help and the version succeed', async () => {
    expect(await printed(project, ['--help'])).toContain('pending')
    expect(await printed(project, ['--version'])).toMatch(/^\d+\.\d+\.\d+\n$/)
  })

  test('with no gate running, a command says how to start one', async () => {
    expect(await failure(project, ['pending'], 'unavailable')).toContain('holdpoint up')
  })
})
