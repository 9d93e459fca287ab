import { expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { parseConfig } from '#config'
import { accept } from '../../dist/services/capability-executor/connections/access-token.js'

const crm = { type: 'refresh', issuer: 'https://id.example.com/', clientId: 'id', clientSecret: 'secret' }
const parse = (more) =>
  parseConfig({ agents: { bot: {} }, policy: { rules: [] }, connections: { crm: { ...crm, ...more } } }).connection(
    'crm',
  )

test.each([
  [{ issuer: 'http://id.example.com/' }, /crm\.issuer.*must be https/],
  [{ issuer: 'http://127.0.0.1.example.com/' }, /crm\.issuer.*must be https/],
  [{ tokenEndpoint: 'http://id.example.com/token' }, /crm\.tokenEndpoint.*must be https/],
  [{ clientSecret: undefined }, /crm\.clientSecret/],
  [{ type: 'password' }, /crm\.type.*must be a function, or have the type/],
  [{ audiance: 'api' }, /audiance/],
  [{ type: 'token_exchange', subjectTokenType: 'jwt' }, /crm\.subjectTokenType.*needs `subjectToken`/],
  [{ type: 'token_vault', connection: 'github', subjectTokenType: 'access_token' }, /needs `subjectToken`/],
])('%j is refused, with its place', (more, message) => {
  expect(() => parse(more)).toThrow(message)
})

test('a token is accepted exactly when it is no wider, and is reused only with plenty of life left', async () => {
  const settings = parse({ reuseMs: 600_000 })
  const scopes = fc.subarray(['read', 'read:all', 'Read', 'write', 'openid'])
  const property = fc.property(scopes, scopes, fc.integer({ min: 1, max: 4000 }), (asked, given, seconds) => {
    const answer = { access_token: 'token', token_type: 'bearer', scope: given.join(' '), expires_in: seconds }
    if (given.some((scope) => scope !== 'openid' && !asked.includes(scope)))
      return expect(() => accept(settings, asked, answer, 0)).toThrow('wider than')
    const { reuseUntil } = accept(settings, asked, answer, 0)
    expect(seconds * 1000 - reuseUntil).toBeGreaterThanOrEqual(Math.max(30_000, seconds * 500))
    expect(reuseUntil).toBeLessThanOrEqual(600_000)
    expect(reuseUntil > 0).toBe(seconds > 30)
  })
  await fc.assert(property, { seed: 8693, numRuns: 200 })
})
