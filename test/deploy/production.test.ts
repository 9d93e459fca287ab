import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { z } from 'zod'
import { evaluateRules, parseConfig, productionIssues } from '#config'
import { allow, ask, deny } from '#holdpoint'
import { KeyFolder } from '#keys'
import { natsConfig } from '#topology'
import { failure } from '../cli/helpers.js'
import { configSource, refundConfig } from '../support/gate.js'
import { Site } from './servers.js'

describe('a schema for what an allow rule inspects', () => {
  const input = z.object({ amount: z.number() })
  const when = () => true
  const budget = { limit: 1, amount: () => 1 }
  const configOf = (rules, tools, production = true) =>
    parseConfig({
      production,
      publicUrl: 'https://gate.example.com',
      agents: {},
      approvers: { dana: {} },
      tools,
      policy: { rules },
    })
  const effectOf = async (config, tool) =>
    (await evaluateRules(config, { agent: 'bot', user: 'sam', tool, input: {} }, () => {})).policy.effect

  test.each([
    ['a predicate', [allow('a.b', { when })], { 'a.b': {} }, ['a.b']],
    ['a budget', [allow('a.b', { budget })], {}, ['a.b']],
    ['a wildcard', [allow('a.*', { when }), ask('a.d')], { 'a.b': { input }, 'a.c': {}, 'b.a': {} }, ['a.c', 'a.d']],
    ['a wildcard with no tool', [allow('a.*', { when })], {}, ['a.*']],
    ['a tool that never gets that far', [deny('a.c'), allow('a.*', { when })], { 'a.b': { input }, 'a.c': {} }, []],
    ['other rules', [ask('a', { when }), deny('b', { when }), allow('c', { maxCalls: 1 }), allow('*')], {}, []],
  ])('%s', (_name, rules, tools, lacking) => {
    const issues = productionIssues(configOf(rules, tools))
    expect(issues.map(({ message }) => /'(.*?)'/.exec(message)[1])).toEqual(lacking)
  })

  test('in production a wildcard denies every name that has none', async () => {
    const rules = [allow('a.*', { budget }), allow('*')]
    const [strict, lax] = [true, false].map((production) => configOf(rules, { 'a.b': { input } }, production))
    expect(await effectOf(strict, 'a.b')).toBe('allow')
    const check = async (ending) =>
      expect([await effectOf(strict, `a.b${ending}`), await effectOf(lax, `a.b${ending}`)]).toEqual(['deny', 'allow'])
    await fc.assert(fc.property(fc.string({ minLength: 1 }), check), { seed: 1 })
  })
})

describe('production', () => {
  const fit = refundConfig(`production: true, publicUrl: 'https://gate.example.com'`)
  let site
  beforeEach(() => void (site = new Site()))
  afterEach(() => site.dispose())

  async function startNats(change) {
    const keys = new KeyFolder(join(site.data, 'keys'))
    keys.create()
    const config = JSON.parse(natsConfig(keys, { storeDir: site.folder, listen: '127.0.0.1:-1' }))
    change(config)
    site.env.NATS_URL = `nats://${(await site.startNats(config)).address}`
  }

  test('lists every reason at once, and makes nothing', async () => {
    const rules = `Array.from({ length: 25 }, (_, n) => allow('t' + n, { when: () => true }))`
    const settings = `production: true, publicUrl: 'http://gate.example.com', agents: { bot: { observe: true } }`
    site.configure(configSource(`{ ${settings}, policy: { fallback: 'allow', rules: ${rules} } }`))
    const { issues } = JSON.parse(await failure(site, ['up', '--port', '0', '--json'], 'config_invalid')).error
    expect(issues.map(({ path }) => path)).toEqual([
      ...['agents.bot.observe', 'policy.fallback', 'publicUrl'],
      ...Array.from({ length: 25 }, (_, n) => `policy.rules[${n}]`),
      ...['DATABASE_URL', 'keys'],
    ])
    expect(existsSync(site.data)).toBe(false)
  })

  test('refuses a server that does not fsync, and doctor gives a remedy for each fault', async () => {
    site.configure(fit)
    await startNats((config) => delete config.jetstream.sync_interval)
    rmSync(join(site.data, 'keys/data.key'))
    expect(await failure(site, ['serve', 'policy'], 'config_invalid')).toMatch(/data\.key[^]*sync_interval: always/)

    const { code, stdout } = await site.cli(['doctor', '--json'])
    const failed = JSON.parse(stdout).checks.filter(({ ok, remedy }) => !ok && remedy)
    expect([code, failed.map(({ check }) => check)]).toEqual([1, ['data.key', 'fsync', 'DATABASE_URL']])
  })

  test('refuses a server that will not say', async () => {
    site.configure(fit)
    await startNats((config) => (config.accounts[config.system_account].users[1].password = 'another'))
    expect(await failure(site, ['serve', 'policy'], 'config_invalid')).toContain('Cannot tell whether it fsyncs')
  })
})
