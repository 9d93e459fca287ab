import { afterAll, beforeAll, expect, test } from '@jest/globals'
import * as fc from 'fast-check'
import { httpTool } from '#holdpoint'
import { jsonWithoutSecrets } from '#rules'
import { recorder, refusalOf } from './helpers.js'

let server
beforeAll(async () => {
  server = await recorder(({ path, headers }) => {
    const status = Number(/^\/status\/(\d+)/.exec(path)?.[1] ?? 200)
    return [status, JSON.stringify({ key: headers['x-api-key'] }), { location: '/elsewhere' }]
  })
})
afterAll(() => server.close())

const run = (path, input, options = {}) =>
  httpTool({ url: server.url + path, ...options })({ input, actionId: 'act_1' })

test.each([
  'https://{host}/a',
  'https://a.test{x}',
  'https://a.test:{port}/',
  'https://u:p@a.test/',
  '{url}',
  'ftp://a.test/',
])('the url %s is refused', (url) => expect(() => httpTool({ url })).toThrow(/fixed host/))

test('input stays within its own path segment and its own query value', async () => {
  const piece = fc.constantFrom(
    '.',
    '..',
    '/',
    '\\',
    '?',
    '#',
    '@',
    '%2e',
    '%2f',
    '&x=',
    '\n',
    '\t',
    ' ',
    'a',
    'é',
    ':',
  )
  const value = fc.array(piece, { maxLength: 4 }).map((pieces) => pieces.join(''))
  let sent = 0
  const property = fc.property(value, value, async (id, q) => {
    const before = server.requests.length
    const outcome = await run('/orders/{id}/refund?q={q}', { id, q }).catch((error) => error)
    if (outcome.kind === 'refused') return void expect(server.requests).toHaveLength(before)
    sent++
    const url = new URL(server.requests.at(-1).path, server.url)
    expect(url.pathname.split('/').map(decodeURIComponent)).toEqual(['', 'orders', id, 'refund'])
    expect([...url.searchParams]).toEqual([['q', q]])
  })
  await fc.assert(property, { seed: 4, numRuns: 150 })
  expect(sent).toBeGreaterThan(50)
})

test.each(['..', '', '../../admin', 'a\\..\\b', null, {}, undefined])('%j cannot go into a path', async (id) => {
  expect(await refusalOf(run('/orders/{id}', { id }))).toMatchObject({ kind: 'refused' })
})

test.each([
  [400, 'POST', 'refused'],
  [429, 'POST', 'passing'],
  [503, 'POST', 'passing'],
  [500, 'POST', 'unknown'],
  [504, 'POST', 'unknown'],
  [307, 'POST', 'unknown'],
  [500, 'GET', 'passing'],
])('%i to a %s is %s, and no redirect is followed', async (status, method, kind) => {
  expect(await refusalOf(run('/status/{status}', { status }, { method }))).toMatchObject({ kind })
  expect(server.requests.at(-1).path).toBe(`/status/${status}`)
})

test('a key in the headers is masked when the service echoes it', async () => {
  const options = { headers: { 'x-api-key': 'key-of-the-operator' } }
  expect(await run('/', {}, options)).toEqual({ status: 200, body: { key: '***' } })
  expect((await refusalOf(run('/status/401', {}, options))).message).toMatch(/401: {"key":"\*\*\*"}$/)
  expect(() => httpTool({ url: server.url, headers: { 'x-api-key': undefined } })).toThrow(/has no value/)
})

test('masking leaves JSON whole, whatever the token', () => {
  const masked = jsonWithoutSecrets({ n: 1234, text: 'a 1234', 1234: [true] }, ['1234'])
  expect(JSON.parse(masked)).toEqual({ n: 1234, text: 'a ***', '***': [true] })
})
