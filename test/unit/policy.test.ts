import { describe, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { z } from 'zod'
import { checkRules, judge, normaliseInput, parseConfig } from '#config'
import { allow, ask, deny } from '#holdpoint'

const base = { agents: { bot: {} }, approvers: { dana: { email: 'dana@example.com', groups: ['finance'] } } }
const configOf = (rules, more = {}) => parseConfig({ ...base, policy: { rules }, policyTimeoutMs: 30, ...more })
const decisionOf = async (config, tool = 'refund', input = {}) =>
  (await judge(config, { agent: 'bot', user: 'sam', tool, input }, () => {})).policy
const never = () => new Promise(() => {})

describe('rules', () => {
  test('the first match wins, and the fallback denies', async () => {
    const config = configOf([deny('refund', { when: async ({ input }) => input.amount > 500 }), ask('ref*')])
    expect(await decisionOf(config, 'refund', { amount: 501 })).toMatchObject({ effect: 'deny', rule: 1 })
    expect(await decisionOf(config, 'refund', { amount: 500 })).toMatchObject({ effect: 'ask', rule: 2 })
    expect(await decisionOf(config, 'constructor')).toEqual({
      effect: 'deny',
      reason: 'No rule matches',
      policyVersion: config.policyVersion,
    })
  })

  test('a star is any text, and nothing else is special', async () => {
    const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 6 })
    await fc.assert(
      fc.property(text('ab.**'), text('ab.'), (pattern, tool) => {
        const expected = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`).test(tool)
        expect(configOf([allow(pattern)]).rulesFor(tool).length).toBe(Number(expected))
      }),
      { seed: 42, numRuns: 500 },
    )
  })

  test.each([
    ['throws', ({ input }) => input.missing.secret, 'Rule 1 threw TypeError'],
    ['rejects', () => Promise.reject(new RangeError('card 4242')), 'Rule 1 threw RangeError'],
    ['never settles', never, expect.stringMatching(/^Rule 1 gave no answer/)],
    ['gives something else', () => 'yes', 'Rule 1 gave string, not true or false'],
    ['gives nothing', () => undefined, 'Rule 1 gave undefined, not true or false'],
  ])('a predicate that %s denies, and no later rule is tried', async (_name, when, reason) => {
    expect(await decisionOf(configOf([deny('refund', { when }), allow('*')]))).toMatchObject({
      effect: 'deny',
      code: 'policy_failed',
      reason,
    })
  })

  test.each([
    [() => true, 'allow', undefined],
    [async () => false, 'deny', 'authorizer_denied'],
    [() => 1, 'deny', 'authorizer_failed'],
    [never, 'deny', 'authorizer_failed'],
  ])('the authorizer %s gives %s', async (authorizer, effect, code) => {
    const decision = await decisionOf(configOf([allow('*')], { authorizer }))
    expect([decision.effect, decision.code]).toEqual([effect, code])
  })
})

describe('schemas', () => {
  const input = z.object({ amount: z.coerce.number(), env: z.string().default('prod') })
  const config = configOf([], { tools: { deploy: { input }, stuck: { input: z.any().refine(never) } } })

  test('both hashes are kept only when the schema changed the input', async () => {
    const changed = await normaliseInput(config, 'deploy', { amount: '500' })
    const same = await normaliseInput(config, 'deploy', { env: 'prod', amount: 500 })
    expect(changed).toEqual({
      json: '{"amount":500,"env":"prod"}',
      hash: same.hash,
      suppliedHash: expect.stringMatching(/^[0-9a-f]{64}$/),
    })
    expect(same.suppliedHash).toBeUndefined()
  })

  test('an input that is small as JSON, and enormous with its paths, is refused', async () => {
    const under = (keyLength) => normaliseInput(config, 'any', { ['k'.repeat(keyLength)]: Array(60_000).fill(0) })
    await expect(under(40)).resolves.toHaveProperty('hash')
    await expect(under(120_000)).rejects.toMatchObject({ code: 'input_too_large' })
  })

  test('a refusal names the field, and a schema that hangs allows nothing', async () => {
    await expect(normaliseInput(config, 'deploy', { amount: 1, env: 5 })).rejects.toMatchObject({
      issues: [{ path: 'input.env' }],
    })
    await expect(normaliseInput(config, 'stuck', {})).rejects.toMatchObject({ code: 'invalid_input' })
  })
})

describe('a mistyped configuration is refused with its place', () => {
  const rules = (...rules) => ({ policy: { rules } })

  test.each([
    [{ aprovers: {} }, /aprovers/],
    [{ actionTtlMs: '1h' }, /actionTtlMs: /],
    [{ agents: { 'a.b': {} } }, /agents\["a.b"\]: an agent is named/],
    [{ agents: { bot: {}, Bot: {} } }, /agents.Bot: already names "bot"/],
    [{ tools: { refund: { input: { amount: 'number' } } } }, /tools.refund.input: must be a Standard Schema/],
    [
      { approvers: { a: { email: 'x@example.com' }, b: { email: 'X@example.com' } } },
      /approvers.b.email: already names "a"/,
    ],
    [{ approvers: { a: {}, b: { groups: ['a'] } } }, /approvers.b.groups: "a" is also/],
    [{ policy: { rules: [], fallback: 'permit' } }, /policy.fallback: /],
    [rules(allow('a'), allow('b', { wen: () => false })), /policy.rules\[1\]: .*wen/],
    [rules(allow('a', { when: undefined })), /policy.rules\[0\].when: /],
    [rules(ask('a', { approvers: undefined })), /policy.rules\[0\].approvers: /],
    [rules(allow('a', () => false)), /policy.rules\[0\].options: must be an object/],
    [rules(allow('a', { approvers: ['dana'] })), /policy.rules\[0\]: .*approvers/],
    [rules({ effect: 'allow', tool: '*' }), /policy.rules\[0\]: must be made by allow/],
    [rules(ask('a', { approvers: ['finanse'] })), /policy.rules\[0\].approvers: "finanse" is no approver/],
    [rules(ask('a', { approvers: ['finance', 'dana'], quorum: 2 })), /needs 2 to approve, but has 1/],
  ])('%#: %j', (more, message) => {
    expect(() => configOf([], more)).toThrow(
      expect.objectContaining({ code: 'config_invalid', message: expect.stringMatching(message) }),
    )
  })
})

describe('checking rules', () => {
  const tools = { 'refund.issue': { input: z.object({ amount: z.number() }) } }
  const small = ({ input }) => input.amount <= 50
  const below = (limit) => ({ when: ({ input }) => input.amount <= limit })

  test.each([
    ['a wider rule first', [allow('refund.*'), deny('refund.issue')], ['error shadowed 2']],
    ['a wider wildcard first', [deny('*'), allow('refund.*')], ['error shadowed 2']],
    [
      'the same predicate twice',
      [allow('refund.issue', { when: small }), ask('refund.issue', { when: small })],
      ['error shadowed 2'],
    ],
    ['predicates that only look alike', [allow('refund.issue', below(50)), ask('refund.issue', below(500))], []],
    ['a narrower rule first', [deny('refund.issue'), allow('refund.*')], []],
    ['a name in the wrong case', [deny('Refund_Issue')], ['error unreachable 1']],
    ['a name that no tool has', [deny('refnud.issue')], ['warning unreachable 1']],
    ['an input that nothing checks', [allow('pay.*', { when: small })], ['warning unchecked_input 1']],
  ])('%s', (_name, rules, findings) => {
    expect(checkRules(configOf(rules, { tools })).map(({ level, code, rule }) => `${level} ${code} ${rule}`)).toEqual(
      findings,
    )
  })
})
