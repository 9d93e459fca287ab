import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { parseConfig, routesFor } from '#config'
import { ask } from '#holdpoint'
import { eventsIn } from '../../dist/services/policy/event-batch.js'

const channels = { email: { url: 'smtp://localhost', from: 'gate@example.com' } }
const textsIn = (text) => eventsIn(Buffer.from(text)).map((event) => Buffer.from(event).toString())

test('a batch is cut into exactly its events, however it is laid out', async () => {
  const item = fc.oneof(fc.jsonValue(), fc.string({ unit: fc.constantFrom(...'[]{},"\\/*é ') }))
  await fc.assert(
    fc.property(fc.array(item), fc.constantFrom('', '\t', '  '), (items, indent) => {
      const texts = textsIn(`\n${JSON.stringify(items, null, indent)}\n`)
      expect(texts.map((text) => JSON.stringify(JSON.parse(text)))).toEqual(items.map((each) => JSON.stringify(each)))
    }),
    { seed: 1, numRuns: 300 },
  )
  for (const whole of ['{"a":[1,2]}', '[1,', '[1] 2', '', `[${'0,'.repeat(1000)}0]`])
    expect(textsIn(whole)).toEqual([whole])
})

test('an ask tells those who may decide for its tenant, and nobody else', async () => {
  const tenant = fc.constantFrom('a', 'b', 'c')
  const maybe = (value) => fc.option(value, { nil: undefined })
  await fc.assert(
    fc.property(fc.array(maybe(fc.array(tenant)), { minLength: 1 }), maybe(tenant), (bonds, asked) => {
      const people = bonds.map((tenants, at) => [`p${at}`, { email: `p${at}@example.com`, groups: ['g'], tenants }])
      const approvers = Object.fromEntries(people)
      const config = parseConfig({ agents: {}, approvers, channels, policy: { rules: [] } })
      const expected = Object.keys(approvers).filter((name) => approvers[name].tenants?.includes(asked) ?? true)
      for (const rule of [{}, { approvers: ['g'] }, { approvers: Object.keys(approvers) }]) {
        const routes = routesFor(config.settings, config.people, rule, { user: 'sam', tenant: asked })
        expect(routes.map(({ person }) => person).sort()).toEqual(expected.sort())
      }
    }),
    { seed: 2, numRuns: 100 },
  )
})

test('rules that ask the same people are each still checked', () => {
  const rules = [{}, { quorum: 2 }, { quorum: 2 }].map((more) => ask('refund', { approvers: ['dana'], ...more }))
  expect(() => parseConfig({ agents: {}, approvers: { dana: {} }, policy: { rules } })).toThrow(
    /rules\[1\].*needs 2.*rules\[2\].*needs 2/s,
  )
})

test('an agent acts for the users that its list names or matches', () => {
  const agents = { some: { users: ['sam', '*@acme.com'] }, none: { users: [] }, any: {} }
  const config = parseConfig({ agents, policy: { rules: [] } })
  const usersOf = (agent) => ['sam', 'Sam', 'lee@acme.com', '*'].filter((user) => config.mayActFor(agent, user))
  expect(Object.keys(agents).map(usersOf)).toEqual([['sam', 'lee@acme.com'], [], ['sam', 'Sam', 'lee@acme.com', '*']])
})
