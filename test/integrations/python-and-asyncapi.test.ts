import { execFile } from 'node:child_process'
import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from '@jest/globals'
import { Ajv } from 'ajv'
import { connect } from 'nats'
import { operationNames } from '#protocol'
import { STARTER_CONFIG } from '../../dist/services/cli/starter.js'
import { blocks, read, ROOT } from '../docs/pages.js'
import { CLI, refund, TestGate } from '../support/gate.js'

const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, meta: false })
let gate, document

beforeAll(async () => {
  gate = await TestGate.start(STARTER_CONFIG)
  document = (await gate.http('GET', '/asyncapi.json')).body
})
afterAll(() => gate.dispose())

test('the Python example prints what its page says', async () => {
  const { code, output } = blocks.find(({ page }) => page === 'docs/python.md')
  mkdirSync(join(gate.folder, 'bin'))
  symlinkSync(CLI, join(gate.folder, 'bin/holdpoint'))
  symlinkSync(join(ROOT, 'examples'), join(gate.folder, 'examples'))
  const env = { PATH: `${gate.folder}/bin:${process.env.PATH}`, HOLDPOINT_URL: gate.url, PYTHONDONTWRITEBYTECODE: '1' }
  const { stdout } = await promisify(execFile)('bash', ['-ec', code], { cwd: gate.folder, env })
  expect(stdout).toBe(output)
})

test('the document is valid AsyncAPI 3.0, with every operation', () => {
  const schema = JSON.parse(read('node_modules/@asyncapi/specs/schemas/3.0.0.json'))
  expect([ajv.validate(schema, document), ajv.errors]).toEqual([true, null])
  expect(Object.keys(document.operations)).toEqual(expect.arrayContaining(operationNames))
  for (const [, name] of JSON.stringify(document.operations).matchAll(/#\/channels\/(\w+)/g))
    expect(document.channels).toHaveProperty(name)
})

test('a client that knows only the document is understood, and so are its answers', async () => {
  const nats = await connect({ servers: gate.natsUrl, user: 'support-bot', pass: gate.token('agent', 'support-bot') })
  gate.clients.push(nats)
  const values = { role: 'agent', name: 'support-bot', inbox: 'mine' }
  const subjectOf = (channel) => document.channels[channel].address.replace(/{(\w+)}/g, (_, name) => values[name])
  const fits = (channel, message) => ajv.validate(document.channels[channel].messages.message.payload, message)

  async function exchange(channel, answers, message) {
    const subscription = nats.subscribe(subjectOf(answers), { max: 1 })
    nats.publish(subjectOf(channel), JSON.stringify(message))
    for await (const answer of subscription)
      return [
        fits(channel, message),
        fits(answers, answer.json()),
        answer.json().data?.status ?? answer.json().error.code,
      ]
  }

  const prepare = (data) => exchange('prepare', 'prepareAnswers', { id: crypto.randomUUID(), data })
  expect(await prepare(refund(20))).toEqual([true, true, 'ready'])
  expect(await prepare(refund(20, { user: 7 }))).toEqual([false, true, 'invalid_request'])
  const event = { specversion: '1.0', type: 'action.planned', source: 'test', id: 'e-1', data: refund(200) }
  expect(await exchange('events', 'eventAnswers', event)).toEqual([true, true, 'pending_approval'])
})
